# The libFuzzer programs, bin/fuzz_NAME, which scripts/fuzz builds. To compile little, they take
# single files from the folders above task/, and the linker drops what those need besides.

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
set(instruments ${sanitizers} -fsanitize=fuzzer-no-link -gline-tables-only -D_GLIBCXX_ASSERTIONS)

foreach(schema proto proto_knowledge proto_store proto_prompts proto_llm)
  target_compile_options(landrace_${schema} PRIVATE -O0)
  set_target_properties(landrace_${schema} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endforeach()
target_compile_options(landrace_pch PRIVATE ${instruments})
target_compile_options(landrace_task PRIVATE ${instruments})
set_target_properties(landrace_task PROPERTIES UNITY_BUILD_BATCH_SIZE 10)

# The parsers call a few functions of these. Coverage tables would keep all the others linked.
add_library(landrace_fuzz_support STATIC
  archive/content_hash.cc knowledge/edits.cc knowledge/kept_prompts.cc prompts/texts.cc)
target_link_libraries(landrace_fuzz_support PUBLIC
  landrace_task landrace_proto_knowledge landrace_proto_prompts landrace_proto_store ZLIB::ZLIB)
target_compile_options(landrace_fuzz_support PRIVATE ${sanitizers} -O0 -ffunction-sections)
target_include_directories(landrace_fuzz_support SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/embedded)

set(parsers_of_cache cli/tune/cache_text.cc cli/tune/recorded_space.cc)
set(parsers_of_import knowledge/exchange_lines.cc)
set(parsers_of_reply emitters/llm/reply_parser.cc prompts/edits.cc)

landrace_library(fuzz_properties SOURCES tests/fuzz/properties.cc DEPENDS landrace_task)
target_compile_options(landrace_fuzz_properties PUBLIC ${instruments})
target_link_options(landrace_fuzz_properties PUBLIC ${sanitizers} -fsanitize=fuzzer -Wl,--gc-sections)

foreach(check Cache Expression Import Kernel Npy Reply Task)
  string(TOLOWER ${check} name)
  landrace_program(fuzz_${name}
    SOURCES tests/fuzz/${name}.cc tests/fuzz/fuzzer_main.cc ${parsers_of_${name}}
    DEPENDS landrace_fuzz_properties)
  if(parsers_of_${name})
    target_link_libraries(fuzz_${name} PRIVATE landrace_fuzz_support)
  endif()
  target_compile_definitions(fuzz_${name} PRIVATE LANDRACE_CHECK=Check${check})
endforeach()
