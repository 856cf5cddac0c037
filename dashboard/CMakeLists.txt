pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
find_package(OpenSSL 3 REQUIRED)
# Chart.js 3 has the first name, and 4 the others.
find_file(LANDRACE_CHART_JS NAMES chart.min.js chart.umd.min.js chart.umd.js
          PATHS /usr/share/javascript/chart.js /usr/share/nodejs/chart.js/dist REQUIRED)

landrace_library(dashboard
  SOURCES documents.cc gate.cc hang_up.cc history.cc insight_reader.cc page.cc report_file.cc
          web_server.cc
  DEPENDS landrace_coordinator absl::strings nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_link_libraries(landrace_dashboard PRIVATE PkgConfig::HTTPLIB OpenSSL::SSL)
# It changes with every file of the page.
set_source_files_properties(page.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The page's one script is these, end to end. Each uses only those before it.
set(scripts dom words data route panel code diff verdict progress grid insights calls candidate
            candidates payoff workers tasks app)
list(TRANSFORM scripts REPLACE ".+" "page/\\0.js")
landrace_embed(landrace_dashboard ${scripts} page/style.css page/body.html)
list(TRANSFORM scripts REPLACE ".+" "#include \"dashboard/\\0.inc\"\n")
list(JOIN scripts "" includes)
set(embedded ${PROJECT_BINARY_DIR}/embedded/dashboard)
file(CONFIGURE OUTPUT ${embedded}/scripts.inc CONTENT "@includes@" @ONLY)

file(READ ${LANDRACE_CHART_JS} chart)
file(CONFIGURE OUTPUT ${embedded}/chart.inc CONTENT "R\"embedded(@chart@)embedded\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${LANDRACE_CHART_JS})
