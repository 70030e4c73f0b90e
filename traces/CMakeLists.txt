systole_layer(traces html report timeline vcd verdict)
target_link_libraries(systole_traces PUBLIC systole::common PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# The parts of the HTML pages. Chart.js is the system's, and carries its own licence notice.
find_file(SYSTOLE_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js /usr/local/share/javascript/chart.js
          DOC "Chart.js 3, for --html" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
file(GLOB assets CONFIGURE_DEPENDS html/assets/*)
file(MAKE_DIRECTORY ${SYSTOLE_DATA_DIR}/html)
foreach(asset ${assets})
  get_filename_component(leaf ${asset} NAME)
  file(CREATE_LINK ${asset} ${SYSTOLE_DATA_DIR}/html/${leaf} SYMBOLIC)
endforeach()
if(SYSTOLE_CHART_JS)
  configure_file(${SYSTOLE_CHART_JS} ${SYSTOLE_DATA_DIR}/html/chart.min.js COPYONLY)
  list(APPEND assets ${SYSTOLE_DATA_DIR}/html/chart.min.js)
else()
  message(STATUS "Systole: no Chart.js (libjs-chart.js), so --html will be refused")
endif()
install(FILES ${assets} DESTINATION share/systole/html)
