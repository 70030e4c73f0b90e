#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <ostream>
#include <systole/common/errors.hpp>
#include <systole/html/pages.hpp>

namespace systole {
namespace {

constexpr const char* kChartLibrary = "chart.min.js";

/// No request can leave the page, whatever a name in it holds.
constexpr const char* kContentPolicy = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'";

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    escaped += letter == '<' ? "&lt;" : letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return escaped;
}

/// In JSON a < can only stand in a string, where its escape means the same and cannot end the script.
void write_inert_json(std::ostream& out, std::string_view json) {
  for (std::size_t at = json.find('<'); at != std::string_view::npos; at = json.find('<')) {
    out << json.substr(0, at) << "\\u003c";
    json.remove_prefix(at + 1);
  }
  out << json;
}

void write_asset(std::ostream& out, std::string_view tag, const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  require(file.good(), path.string(), "cannot read this part of the page; build or install Systole again");
  out << '<' << tag << ">\n" << file.rdbuf() << "\n</" << tag << ">\n";
}

std::string compact(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

HtmlPages::HtmlPages(const std::filesystem::path& data) : folder_(data / "html") {
  std::error_code unknown;
  require(std::filesystem::exists(folder_ / kChartLibrary, unknown), "--html",
          "Systole was built without Chart.js; install what Debian calls libjs-chart.js, and build again");
}

void HtmlPages::write(std::ostream& out, const ComparePage& page) const {
  const auto or_null = [](std::optional<double> value) { return value ? nlohmann::json(*value) : nlohmann::json(); };
  nlohmann::json platforms = nlohmann::json::array();
  for (const ComparePage::Platform& platform : page.platforms) {
    nlohmann::json verdict = nlohmann::json::array();
    for (const ComparePage::Share& share : platform.verdict) {
      verdict.push_back({{"text", share.text}, {"share", share.share}});
    }
    platforms.push_back({{"name", platform.name},
                         {"error", platform.error},
                         {"time_us", platform.time_us},
                         {"utilization", platform.utilization},
                         {"flops", platform.flops},
                         {"memory_bytes", platform.memory_bytes},
                         {"energy_j", or_null(platform.energy_j)},
                         {"area_mm2", or_null(platform.area_mm2)},
                         {"tokens_per_second", or_null(platform.tokens_per_second)},
                         {"bound", platform.bound},
                         {"verdict", verdict},
                         {"notes", platform.notes}});
  }
  write(out, "compare", page.workload + ", compared",
        compact({{"workload", page.workload}, {"summary", page.summary}, {"platforms", platforms}}));
}

void HtmlPages::write(std::ostream& out, const SweepPage& page) const {
  write(out, "sweep", "A sweep of " + page.workload,
        compact({{"workload", page.workload},
                 {"platform", page.platform},
                 {"varied", page.varied},
                 {"headers", page.headers},
                 {"rows", page.rows}}));
}

void HtmlPages::write(std::ostream& out, std::string_view kind, std::string_view title, std::string_view json) const {
  out << fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
)",
                     kContentPolicy, html_text(title));
  write_asset(out, "style", folder_ / "page.css");
  out << "</head>\n<body>\n<noscript>This page needs JavaScript.</noscript>\n"
      << R"(<script id="data" type="application/json">)";
  write_inert_json(out, json);
  out << "</script>\n";
  std::vector<std::string> scripts{kChartLibrary, "page.js", "charts.js"};
  if (kind == "run") {
    scripts.insert(scripts.end(), {"timeline.js", "wavefront.js", "links.js", "roofline.js"});
  }
  scripts.push_back(fmt::format("{}.js", kind));
  for (const std::string& script : scripts) {
    write_asset(out, "script", folder_ / script);
  }
  out << "</body>\n</html>\n";
}

}  // namespace systole
