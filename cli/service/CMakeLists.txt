target_sources(landrace_cli PRIVATE clients.cc serve.cc service_commands.cc staff.cc
                                    status_report.cc)
