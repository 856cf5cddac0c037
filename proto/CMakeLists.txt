# landrace_schema(NAME [GRPC] FILES ... DEPENDS ...) compiles .proto files into landrace_NAME.
function(landrace_schema name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GRPC" "" "FILES;DEPENDS")
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  foreach(file ${arg_FILES})
    set(made ${out}/proto/${file}.pb.cc ${out}/proto/${file}.pb.h)
    if(arg_GRPC)
      list(APPEND made ${out}/proto/${file}.grpc.pb.cc ${out}/proto/${file}.grpc.pb.h)
      set(plugin --grpc_out=${out} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
    endif()
    add_custom_command(
      OUTPUT ${made} DEPENDS ${file}.proto VERBATIM
      COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out=${out} ${plugin}
              ${CMAKE_CURRENT_SOURCE_DIR}/${file}.proto)
    list(APPEND sources ${made})
  endforeach()
  add_library(landrace_${name} STATIC ${sources})
  target_include_directories(landrace_${name} SYSTEM PUBLIC ${out})
  target_link_libraries(landrace_${name} PUBLIC protobuf::libprotobuf ${arg_DEPENDS})
  target_compile_options(landrace_${name} PRIVATE -w)
  target_link_libraries(landrace_${name} PRIVATE fmt::fmt)
  target_precompile_headers(landrace_${name} REUSE_FROM ${LANDRACE_PRECOMPILED})
endfunction()

landrace_schema(proto FILES device task kernel evaluation)
landrace_schema(proto_runner FILES runner DEPENDS landrace_proto)
landrace_schema(proto_store FILES store DEPENDS landrace_proto)
landrace_schema(proto_knowledge FILES knowledge DEPENDS landrace_proto)
landrace_schema(proto_llm FILES llm DEPENDS landrace_proto)
landrace_schema(proto_prompts FILES prompts DEPENDS landrace_proto)
# Apart, so that the runner links no gRPC.
landrace_schema(proto_service GRPC FILES coordinator knowledge_service
                DEPENDS landrace_proto_knowledge landrace_grpc)
landrace_schema(proto_campaigns GRPC FILES campaigns DEPENDS landrace_proto_store landrace_grpc)
