target_sources(landrace_cli PRIVATE add.cc brief.cc child_command.cc mcp.cc named_task.cc server.cc
                                    tools.cc)
