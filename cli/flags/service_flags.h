// The flags by which coordinators, workers and clients find and trust each other.
#pragma once

#include "cli/flags/grammar.h"

namespace landrace {

struct Invocation;

// Where `serve` keeps its campaigns, and so where its clients look, unless they are told.
constexpr const char* kServedFolder = "campaigns";

struct ServiceFlags {
  Flag token_file, tls_cert, tls_key, advertise;
  Flag patience, name, supervisor;
  Flag dashboard_listen;
  bool dashboard = false;
  bool no_dashboard = false;
  std::string campaign;
  bool wait = false;
  bool peers = false;
};

// --token-file, --tls-cert, --tls-key and --advertise, for a command that takes --listen.
void AddListenerFlags(Grammar app, ServiceFlags& flags);
// --dashboard, --no-dashboard and --dashboard-listen.
void AddDashboardFlags(Grammar app, ServiceFlags& flags, bool on_by_default);
// --connect and --token-file.
void AddConnectFlags(Grammar app, Invocation& in);

}  // namespace landrace
