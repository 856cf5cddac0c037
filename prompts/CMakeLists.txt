landrace_library(prompts
  SOURCES brief.cc builder.cc device_text.cc edits.cc evolution.cc graph_text.cc pool.cc
          pool_report.cc shown_kernel.cc task_text.cc texts.cc
  DEPENDS landrace_archive landrace_task landrace_proto_prompts absl::strings
          nlohmann_json::nlohmann_json)

# Every file of texts/ is a row of the table in texts.cc.
file(GLOB texts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} texts/*.md)
landrace_embed(landrace_prompts ${texts})
set(rows "")
foreach(text ${texts})
  get_filename_component(name ${text} NAME_WE)
  string(APPEND rows "{\"${name}\",\n#include \"prompts/${text}.inc\"\n},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/prompts/texts.inc CONTENT "@rows@" @ONLY)
