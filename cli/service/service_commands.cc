#include "cli/service/service_commands.h"

#include "cli/dashboard/dashboard_commands.h"
#include "cli/flags/shared_flags.h"

namespace landrace {
namespace {

void DeclareWorker(Grammar program, Invocation& in) {
  Grammar worker = AddCommand(program, in, "worker", WorkerCommand,
                              "Serve a coordinator with this machine's GPUs",
                              "--connect head:7070 --token-file token");
  worker.Value("--connect", "HOST:PORT|DIR", in.connect, "The coordinator's address, or its folder",
               Grammar::Need::kRequired);
  worker.Value("--token-file", "FILE", in.service.token_file, "A copy of the coordinator's");
  AddTarget(worker, in);
  worker.Value("--compilers", "N", in.compilers, "Compiling processes a device (to fit the cores)");
  worker.Value("--patience", "TIME", in.service.patience,
               "With a coordinator that is out of reach (1m; 30m with a folder)");
  worker.Value("--parent", "PID", in.parent, "End with this run", Grammar::Need::kHidden);
  worker.Value("--supervisor", "PID", in.service.supervisor, "End with this worker",
               Grammar::Need::kHidden);
}

void DeclareServe(Grammar program, Invocation& in) {
  Grammar serve =
      AddCommand(program, in, "serve", ServeCommand, "Take campaigns, and share workers among them",
                 "--out campaigns --listen 0.0.0.0:7070");
  serve.Value("--out", "DIR", in.out, "Holds a run's folder for each campaign (campaigns)");
  serve.Value("--listen", "HOST:PORT", in.search.listen, "Its address (a private socket)");
  AddListenerFlags(serve, in.service);
  AddDashboardFlags(serve, in.service, /*on_by_default=*/true);
  serve.Value("--local-workers", "N", in.search.local_workers, "Workers to start here (0)");
  AddTarget(serve, in);
  serve.Value("--knowledge", "DIR|none", in.search.knowledge,
              "The knowledge base of all campaigns (in your data folder)");
  AddStarter(serve, in);
  serve.Toggle("--peers", in.service.peers,
               "Time submitted PyTorch modules, which runs their code outside the sandbox");
  AddLlmFlags(serve, in.search.llm, /*for_server=*/true);
}

void DeclareClients(Grammar program, Invocation& in) {
  Grammar submit = AddCommand(program, in, "submit", SubmitCommand,
                              "Send a campaign to `landrace serve`", "tasks/*.yaml --budget 1m");
  submit.Operands("FILE", in.task_files, "Task files, PyTorch files or a campaign file");
  AddConnectFlags(submit, in);
  submit.Value("--name", "NAME", in.service.name,
               "Follows the campaign's number (the first file's)");
  submit.Toggle("--wait", in.service.wait, "Wait for its end, and report as `run` does");
  AddSet(submit, in);
  AddSettingsFlags(submit, in);
  DeclareTorchFlags(submit, in.torch);

  Grammar status = AddCommand(program, in, "status", StatusCommand,
                              "List a coordinator's campaigns and workers", "--connect campaigns");
  status.Operand("CAMPAIGN", in.service.campaign,
                 "One campaign's name or number, or a run's folder", Grammar::Need::kOptional);
  AddConnectFlags(status, in);

  Grammar cancel = AddCommand(program, in, "cancel", CancelCommand,
                              "Stop a campaign, and keep its results", "3 --connect campaigns");
  cancel.Operand("CAMPAIGN", in.service.campaign, "Its name or number, or a run's folder");
  AddConnectFlags(cancel, in);
}

}  // namespace

void DeclareServiceCommands(Grammar program, Invocation& in) {
  DeclareServe(program, in);
  DeclareClients(program, in);
  DeclareWorker(program, in);
}

}  // namespace landrace
