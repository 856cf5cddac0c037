#include "cli/declarations.h"

namespace landrace {

void DeclareServiceCommands(Grammar program, Invocation& in) {
  Grammar worker = AddCommand(program, in, "worker", WorkerCommand, "Serve a run with this device",
                              "--connect 127.0.0.1:7070");
  worker.Value("--connect", "HOST:PORT", in.connect, "The run's address", Grammar::Need::kRequired);
  AddTarget(worker, in);
  worker.Value("--compilers", "N", in.compilers, "Compiling processes (to fit the cores)");
  worker.Value("--parent", "PID", in.parent, "End with this process", Grammar::Need::kHidden);
}

}  // namespace landrace
