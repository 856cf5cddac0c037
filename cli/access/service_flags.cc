#include "cli/access/service_flags.h"

#include "cli/commands.h"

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

}  // namespace landrace
