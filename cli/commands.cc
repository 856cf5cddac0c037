#include "cli/commands.h"

#include "cli/campaigns/campaign_commands.h"
#include "cli/dashboard/dashboard_commands.h"
#include "cli/flags/shared_flags.h"
#include "cli/init/init_commands.h"
#include "cli/kb/kb_commands.h"
#include "cli/mcp/agent_commands.h"
#include "cli/service/service_commands.h"
#include "cli/torch/torch_import.h"
#include "cli/torch/trace_command.h"
#include "cli/tune/tune.h"

namespace landrace {
namespace {

void DeclareSearchCommands(Grammar program, Invocation& in) {
  Grammar run =
      AddCommand(program, in, "run", RunCommand, "Search for the fastest kernel of each task",
                 "rmsnorm.yaml --budget 10s --out runs/rmsnorm");
  run.Operands("FILE", in.task_files, "Task files, PyTorch files, folders of them, or a campaign",
               Grammar::Need::kOptional);
  run.Value("--from", "DIR", in.campaign.from, "Begin with the elites of this run");
  run.Value("--out", "DIR", in.out, "The run's folder (a new one under runs/)");
  AddSet(run, in);
  DeclareTorchFlags(run, in.torch);
  AddSearchFlags(run, in);
  AddHostingFlags(run, in.campaign);

  Grammar resume =
      AddCommand(program, in, "resume", ResumeCommand,
                 "Continue a run; --budget and --evals are totals", "runs/rmsnorm --budget 1m");
  resume.Operand("DIR", in.folder, "The run's folder");
  AddSearchFlags(resume, in);
  AddHostingFlags(resume, in.campaign);

  Grammar show = AddCommand(program, in, "show", ShowCommand, "Report on a run, also a live one",
                            "runs/rmsnorm");
  show.Operand("DIR", in.folder, "The run's folder; with --connect, a campaign",
               Grammar::Need::kOptional);
  AddConnectFlags(show, in);
  AddCandidates(show, in);
  show.Toggle("--calls", in.report.calls, "List every call to an LLM");
  show.Value("--call", "N", in.report.call, "Print one call's prompt and reply");
  show.Toggle("--prompts", in.report.prompts, "Print the evolved prompts, with their lineage");

  Grammar check = AddCommand(program, in, "check", CheckCommand, "Check and time one kernel file",
                             "rmsnorm.yaml mine.cu");
  check.Operand("TASK", in.task_file, "A task file");
  check.Operand("KERNEL", in.kernel_file, "A .cu or .cl kernel file");
  AddTarget(check, in);
  AddSet(check, in);
  check.Value("--seed", "N", in.search.seed, "Seeds the inputs");
  check.Value("--against", "KERNEL", in.against, "Compare with this kernel file");
  AddSanitizer(check, in);
  check.Switch("counters", in.search.counters, "Do not run it under Nsight Compute");

  Grammar tune =
      AddCommand(program, in, "tune", TuneCommand, "Search the params of one kernel file",
                 "spmv.yaml mine.cu --evals 100");
  tune.Operand("TASK", in.task_file, "A task file", Grammar::Need::kOptional);
  tune.Operand("KERNEL", in.kernel_file, "A .cu or .cl kernel file with params",
               Grammar::Need::kOptional);
  tune.Value("--replay", "CACHE", in.replay, "Search a Kernel Tuner cache file instead");
  tune.Value("--out", "DIR", in.out, "The run's folder (a new one under runs/)");
  AddSet(tune, in);
  AddRunFlags(tune, in);
  AddMachineFlags(tune, in);

  AddCommand(program, in, "doctor", DoctorCommand,
             "Say which devices work here, and why others do not", "--json");
}

}  // namespace

void DeclareProgram(Grammar program, Invocation& in) {
  DeclareSearchCommands(program, in);
  DeclareInitCommands(program, in);
  DeclareExportCommand(program, in);
  DeclareDashboardCommands(program, in);
  DeclareCampaignCommands(program, in);
  DeclareTraceCommand(program, in);
  DeclareKbCommands(program, in);
  DeclareServiceCommands(program, in);
  DeclareMcpCommand(program, in);
}

}  // namespace landrace
