target_sources(landrace_cli PRIVATE clients.cc listening.cc remote.cc serve.cc service_flags.cc
                                    staff.cc status_report.cc)
