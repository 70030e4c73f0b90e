systole_layer(common common)
target_link_libraries(systole_common PUBLIC systole::hal systole::systemc fmt::fmt Boost::headers)

systole_layer(numerics numerics)
target_link_libraries(systole_numerics PUBLIC systole::hal Boost::headers PRIVATE PkgConfig::SYSTOLE_HWY)

systole_layer(ptx gpu/ptx)
target_link_libraries(systole_ptx PUBLIC systole::common systole::numerics PRIVATE PkgConfig::SYSTOLE_HWY)

systole_layer(models bus dma dram gpu/cache gpu/sm link mxu network scalar sram sync vpu)
target_link_libraries(systole_models PUBLIC systole::common systole::numerics systole::ptx
                      PRIVATE PkgConfig::SYSTOLE_ELF PkgConfig::SYSTOLE_HWY)

systole_layer(conformance conformance)
target_link_libraries(systole_conformance PUBLIC systole::common)
