target_sources(landrace_cli PRIVATE
  call_report.cc json.cc progress.cc provenance.cc report.cc summary.cc)
