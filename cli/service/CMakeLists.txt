target_sources(landrace_cli PRIVATE
  clients.cc serve.cc service_commands.cc status_report.cc worker.cc)
