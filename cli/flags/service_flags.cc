#include "cli/flags/service_flags.h"

#include "cli/flags/invocation.h"

namespace landrace {

void AddListenerFlags(Grammar app, ServiceFlags& flags) {
  app.Value("--token-file", "FILE", flags.token_file,
            "Ask for this token, over TLS; it is made if it is not there");
  app.Value("--tls-cert", "FILE", flags.tls_cert, "A certificate of your own (one from the token)");
  app.Value("--tls-key", "FILE", flags.tls_key, "Its key");
  app.Value("--advertise", "HOST", flags.advertise, "The name that others dial (this host's)");
}

void AddConnectFlags(Grammar app, Invocation& in) {
  app.Value("--connect", "HOST:PORT|DIR", in.connect, "A coordinator's address, or its folder");
  app.Value("--token-file", "FILE", in.service.token_file, "A copy of the coordinator's");
}

void AddDashboardFlags(Grammar app, ServiceFlags& flags, bool on_by_default) {
  if (on_by_default) {
    app.Toggle("--no-dashboard", flags.no_dashboard, "Offer no live page");
    app.Toggle("--dashboard", flags.dashboard, "Offer a live page on loopback (it does)");
  } else {
    app.Toggle("--dashboard", flags.dashboard, "Offer a live page on loopback");
  }
  app.Value("--dashboard-listen", "HOST:PORT", flags.dashboard_listen,
            "Offer it here; beyond loopback it needs the token");
}

}  // namespace landrace
