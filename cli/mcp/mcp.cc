// `landrace mcp`: serves a coding agent over standard input and output. See docs/mcp.md.
#include <memory>

#include "cli/flags/shared_flags.h"
#include "cli/mcp/agent_commands.h"
#include "cli/shell/words.h"
#include "prompts/texts.h"

namespace landrace {
namespace {

void AddAgentFlags(Grammar app, Invocation& in, const std::string& run_help) {
  app.Value("--run", "DIR", in.out, run_help);
  app.Value("--knowledge", "DIR|none", in.search.knowledge,
            "The knowledge base (in your data folder)");
  AddStarter(app, in);
}

void AddTaskOfRun(Grammar app, Invocation& in) {
  app.Value("--task", "FILE|NAME", in.task, "A task file, or the name of one of the run's tasks");
  AddSet(app, in);
}

}  // namespace

void DeclareMcpCommand(Grammar program, Invocation& in) {
  const Grammar mcp = program.Command("mcp", "Serve a coding agent over standard input and output",
                                      "--run runs/rmsnorm", [&in] { return McpCommand(in); });
  AddAgentFlags(mcp, in, "The run of tools that name none (a new one for each task)");
  AddTarget(mcp, in);

  const Grammar brief =
      program.Command("brief", "Print all that is needed to write a task's kernel",
                      "--task rmsnorm.yaml", [&in] { return BriefCommand(in); });
  AddTaskOfRun(brief, in);
  AddAgentFlags(brief, in, "Include this run's best kernels");
  AddTarget(brief, in);

  const auto flags = std::make_shared<AddFlags>();
  const Grammar add = program.Command("add", "Evaluate a kernel file as a candidate of a run",
                                      "mine.cu --run runs/rmsnorm",
                                      [&in, flags] { return AddKernelCommand(in, *flags); });
  add.Operand("KERNEL", in.kernel_file, "A .cu or .cl kernel file");
  add.Toggle("--json", in.report.json, "Print one JSON object");
  AddTaskOfRun(add, in);
  AddAgentFlags(add, in, "The run's folder, which is made if need be (a new one under runs/)");
  add.Value("--idea", "TEXT", flags->idea, "What it does differently");
  add.Value("--parent", "ID", flags->parent, "The candidate that it was made from");
  add.Value("--tune", "N", flags->tune, "Evaluations to spend on params afterwards (0)");

  const auto write_texts = [&in]() -> Exit {
    LR_RETURN_IF_ERROR(WriteBuiltInTexts(in.folder));
    Tell("edit the texts, delete those that you leave alone, and give --prompts " +
         ShellWord(in.folder));
    return kExitDone;
  };
  program
      .Command("prompts", "Write the built-in texts of prompts, for editing", "my-prompts",
               write_texts)
      .Operand("DIR", in.folder, "The folder to write them to");
}

}  // namespace landrace
