target_sources(landrace_cli PRIVATE dashboard_commands.cc live_dashboard.cc report_html.cc
                                    run_views.cc watched_folder.cc)
target_link_libraries(landrace_cli PUBLIC landrace_dashboard)
