// The command line's grammar, and how a command's outcome becomes an exit status.
#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdio>
#include <map>
#include <set>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/signals.h"
#include "cli/words.h"
#include "task/mistake.h"

namespace landrace {
namespace {

using Command = Exit (*)(const Invocation&);
using Commands = std::map<const CLI::App*, Command>;

CLI::Option* AddValue(CLI::App& app, const std::string& name, const std::string& kind, Flag& flag,
                      const std::string& help) {
  const auto keep = [&flag](const std::string& value) { flag = value; };
  return app.add_option_function<std::string>(name, keep, help)->type_name(kind);
}

// --no-NAME, and --NAME to undo it on a resume.
void AddSwitch(CLI::App& app, const std::string& name, std::optional<bool>& flag,
               const std::string& help) {
  app.add_flag_callback(
      "--no-" + name, [&flag] { flag = false; }, help);
  app.add_flag_callback(
      "--" + name, [&flag] { flag = true; }, "Undo --no-" + name);
}

void AddTarget(CLI::App& app, Invocation& in) {
  AddValue(app, "--target", "auto|cuda|opencl", in.search.target, "The kind of device");
}

void AddSet(CLI::App& app, Invocation& in) {
  app.add_option("--set", in.set, "Override a dim")->type_name("DIM=N")->allow_extra_args(false);
}

void AddCandidates(CLI::App& app, Invocation& in) {
  app.add_flag("--candidates", in.report.candidates, "List every candidate");
}

void AddSanitizer(CLI::App& app, Invocation& in) {
  AddSwitch(app, "sanitizer", in.search.sanitizer, "Confirm without compute-sanitizer");
}

// Those that `tune` shares with `run` and `resume`.
void AddRunFlags(CLI::App& app, Invocation& in) {
  SearchFlags& flags = in.search;
  AddValue(app, "--budget", "TIME", flags.budget, "Search time for each task: 30s, 5m, 1h");
  AddValue(app, "--evals", "N", flags.evals, "Evaluations for each task");
  AddValue(app, "--seed", "N", flags.seed, "Seeds the inputs and the search");
  AddTarget(app, in);
  AddSwitch(app, "early-stop", flags.early_stop, "Go on at 98% of the device's limit");
  AddSanitizer(app, in);
  AddSwitch(app, "counters", flags.counters, "Do not run elites under Nsight Compute");
  AddValue(app, "--knowledge", "DIR|none", flags.knowledge,
           "The knowledge base (in your data folder)");
  AddValue(app, "--listen", "HOST:PORT", flags.listen, "Take workers on this loopback address");
  AddValue(app, "--local-workers", "N", flags.local_workers, "Workers to start here (1)");
  AddCandidates(app, in);
}

void AddSearchFlags(CLI::App& app, Invocation& in) {
  SearchFlags& flags = in.search;
  AddRunFlags(app, in);
  AddValue(app, "--emitters", "A,B", flags.emitters, "Ways to propose candidates (all)");
  AddValue(app, "--selection", "KIND", flags.selection,
           "Of parents: fitness (default), uniform, curiosity or islands");
  AddValue(app, "--islands", "N", flags.islands, "Number of islands (4)");
  AddValue(app, "--migration", "N", flags.migration, "Results between migrations (32); 0: never");
  AddValue(app, "--axes", "A,B", flags.axes, "Of the grid (memory,algorithm,coordination,work)");
  AddSwitch(app, "gradients", flags.gradients, "Do not steer by transition gradients");
}

void AddEmbedder(CLI::App& app, Invocation& in) {
  AddValue(app, "--embedder", "words|openai:MODEL", in.kb.embedder, "What compares texts (words)");
  AddValue(app, "--embedder-url", "URL", in.kb.embedder_url, "An OpenAI-compatible base URL");
}

void AddQueryFlags(CLI::App& query, Invocation& in) {
  query.add_option("TEXT", in.kb.text, "The work or the technique, in words");
  AddValue(query, "--task", "FILE", in.task, "Advice for this task file");
  AddSet(query, in);
  AddValue(query, "--device", "NAME", in.kb.device, "Only from models with this in their name");
  AddValue(query, "--bottleneck", "NAME", in.kb.bottleneck, "Only for this state, such as latency");
  AddValue(query, "--dtype", "TYPE", in.kb.dtype, "Only for this type, such as bf16");
  AddValue(query, "--top", "N", in.kb.top, "How many insights (10)");
  query.add_flag("--pitfalls", in.kb.pitfalls, "What lost or failed, in place of what helped");
  AddEmbedder(query, in);
}

void DeclareKbCommands(CLI::App& app, Invocation& in, Commands& commands) {
  CLI::App& kb = *app.add_subcommand("kb", "Ask the knowledge base, or move what it knows");
  kb.require_subcommand(0, 1);
  const auto add = [&](const std::string& name, Command command, const std::string& help,
                       const std::string& example) -> CLI::App& {
    CLI::App& added = *kb.add_subcommand(name, help);
    added.footer(fmt::format("Example: landrace kb {} {}", name, example));
    commands[&added] = command;
    return added;
  };
  CLI::App& query = add("query", KbQueryCommand, "Print the techniques that helped in such work",
                        "\"softmax over long rows\" --device H100");
  AddQueryFlags(query, in);
  CLI::App& stats = add("stats", KbStatsCommand, "Count what is known", "--json");
  for (CLI::App* asks : {&query, &stats}) {
    AddValue(*asks, "--connect", "HOST:PORT", in.connect, "Ask a run, or `kb serve`, over gRPC");
  }
  add("export", KbExportCommand, "Write all of it as JSON Lines", "team.jsonl")
      .add_option("FILE", in.kb.file, "The file to write, or -")
      ->required();
  add("import", KbImportCommand, "Merge an exported file into it", "team.jsonl")
      .add_option("FILE", in.kb.file, "The file to read, or -")
      ->required();
  CLI::App& serve =
      add("serve", KbServeCommand, "Answer queries over gRPC", "--listen 127.0.0.1:7071");
  AddValue(serve, "--listen", "HOST:PORT", in.search.listen, "A loopback address")->required();
  AddEmbedder(serve, in);

  std::vector<CLI::App*> all = kb.get_subcommands(nullptr);
  all.push_back(&kb);
  for (CLI::App* command : all) {
    command->add_flag("--json", in.report.json, "Print one JSON object");
    AddValue(*command, "--knowledge", "DIR", in.search.knowledge,
             "The knowledge base (in your data folder)");
  }
}

Commands DeclareCommands(CLI::App& app, Invocation& in) {
  Commands commands;
  const auto add = [&](const std::string& name, Command command, const std::string& help,
                       const std::string& example) -> CLI::App& {
    CLI::App& added = *app.add_subcommand(name, help);
    added.footer(fmt::format("Example: landrace {} {}", name, example));
    added.add_flag("--json", in.report.json, "Print one JSON object");
    commands[&added] = command;
    return added;
  };

  CLI::App& run = add("run", RunCommand, "Search for the fastest kernel of each task",
                      "rmsnorm.yaml --budget 10s --out runs/rmsnorm");
  run.add_option("FILE", in.task_files, "Task files")->required();
  AddValue(run, "--out", "DIR", in.out, "The run's folder (a new one under runs/)");
  AddSet(run, in);
  AddSearchFlags(run, in);

  CLI::App& resume = add("resume", ResumeCommand, "Continue a run; --budget and --evals are totals",
                         "runs/rmsnorm --budget 1m");
  resume.add_option("DIR", in.folder, "The run's folder")->required();
  AddSearchFlags(resume, in);

  CLI::App& show = add("show", ShowCommand, "Report on a run, also a live one", "runs/rmsnorm");
  show.add_option("DIR", in.folder, "The run's folder")->required();
  AddCandidates(show, in);

  CLI::App& check =
      add("check", CheckCommand, "Check and time one kernel file", "rmsnorm.yaml mine.cu");
  check.add_option("TASK", in.task_file, "A task file")->required();
  check.add_option("KERNEL", in.kernel_file, "A .cu or .cl kernel file")->required();
  AddTarget(check, in);
  AddSet(check, in);
  AddValue(check, "--seed", "N", in.search.seed, "Seeds the inputs");
  AddValue(check, "--against", "KERNEL", in.against, "Compare with this kernel file");
  AddSanitizer(check, in);
  AddSwitch(check, "counters", in.search.counters, "Do not run it under Nsight Compute");

  CLI::App& tune = add("tune", TuneCommand, "Search the params of one kernel file",
                       "spmv.yaml mine.cu --evals 100");
  tune.add_option("TASK", in.task_file, "A task file");
  tune.add_option("KERNEL", in.kernel_file, "A .cu or .cl kernel file with params");
  AddValue(tune, "--replay", "CACHE", in.replay, "Search a Kernel Tuner cache file instead");
  AddValue(tune, "--out", "DIR", in.out, "The run's folder (a new one under runs/)");
  AddSet(tune, in);
  AddRunFlags(tune, in);

  CLI::App& exporter = add("export", ExportCommand, "Write a run's best kernel with a launcher",
                           "runs/rmsnorm --format cuda --out rmsnorm.cu");
  exporter.add_option("DIR", in.folder, "The run's folder")->required();
  AddValue(exporter, "--format", "cuda", in.format, "One source file that nvcc compiles");
  AddValue(exporter, "--out", "PATH", in.out, "The file to write (standard output)");
  AddValue(exporter, "--task", "NAME", in.task, "Which task, in a run of several");

  DeclareKbCommands(app, in, commands);

  CLI::App& worker =
      add("worker", WorkerCommand, "Serve a run with this device", "--connect 127.0.0.1:7070");
  AddValue(worker, "--connect", "HOST:PORT", in.connect, "The run's address")->required();
  AddTarget(worker, in);
  AddValue(worker, "--compilers", "N", in.compilers, "Compiling processes (to fit the cores)");
  AddValue(worker, "--parent", "PID", in.parent, "End with this process")->group("");

  add("doctor", DoctorCommand, "Say which devices work here, and why others do not", "--json");
  return commands;
}

// Names that landrace's design has and this version lacks get a plainer answer than "unexpected".
absl::Status RefuseUnavailable(const std::vector<std::string>& words) {
  const std::set<std::string> commands = {"report", "serve", "submit",  "status",
                                          "cancel", "mcp",   "compare", "init"};
  const std::set<std::string> flags = {"--llm",   "--llm-url",  "--max-usd",   "--token-file",
                                       "--slurm", "--detach",   "--state-dir", "--from",
                                       "--eval",  "--dashboard"};
  for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    const std::string name = words[i].substr(0, words[i].find('='));
    if (flags.contains(name) || (i == 0 && commands.contains(name))) {
      return absl::InvalidArgumentError(fmt::format("{} is not available in this version", name));
    }
  }
  return absl::OkStatus();
}

// The innermost command that was given, or the program itself.
CLI::App& ChosenCommand(CLI::App& app) {
  return app.get_subcommands().empty() ? app : ChosenCommand(*app.get_subcommands()[0]);
}

std::string CommandWords(const CLI::App& command) {
  const CLI::App* parent = command.get_parent();
  return parent == nullptr ? command.get_name() : CommandWords(*parent) + " " + command.get_name();
}

// The parser's own message, unless a command or an option is unknown.
std::string Complaint(CLI::App& app, const CLI::ParseError& error) {
  CLI::App& command = ChosenCommand(app);
  const std::vector<CLI::App*> inner = command.get_subcommands(nullptr);
  const std::vector<std::string> extra = app.remaining(true);
  if (extra.empty() || (inner.empty() && !extra[0].starts_with("--"))) return error.what();
  const bool option = extra[0].starts_with("-");
  std::vector<std::string> valid;
  if (option) {
    for (const CLI::Option* known : command.get_options()) {
      for (const std::string& name : known->get_lnames()) valid.push_back("--" + name);
    }
  } else {
    for (const CLI::App* known : inner) valid.push_back(known->get_name());
  }
  return front::Unknown(option ? "option" : "command", extra[0].substr(0, extra[0].find('=')),
                        valid);
}

Exit Dispatch(const std::vector<std::string>& words) {
  LR_RETURN_IF_ERROR(RefuseUnavailable(words));
  CLI::App app("landrace breeds fast, checked GPU kernels.", "landrace");
  app.set_version_flag("--version", "landrace " LANDRACE_VERSION);
  app.require_subcommand(0, 1);
  Invocation invocation;
  const auto commands = DeclareCommands(app, invocation);
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(fmt::format("{} (see `{} --help`)", Complaint(app, error),
                                                  CommandWords(ChosenCommand(app))));
  }
  const auto command = commands.find(&ChosenCommand(app));
  if (command != commands.end()) return command->second(invocation);
  std::fputs(app.help().c_str(), stderr);
  return absl::InvalidArgumentError("give a command");
}

int Conclude(const Exit& exit, bool json) {
  int status = kExitFailed;
  if (exit.ok()) {
    status = *exit;
  } else {
    if (absl::IsInvalidArgument(exit.status())) status = kExitBadInput;
    if (Interrupted()) status = kExitInterrupted;
    const std::string message(exit.status().message());
    Tell("landrace: " + message);
    if (json) Print(ErrorJson(message, status));
  }
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  Tell("landrace: cannot write to standard output");
  return std::max(status, kExitFailed);
}

}  // namespace
}  // namespace landrace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool json = std::find(words.begin(), words.end(), "--json") != words.end();
  landrace::SurviveClosedPipes();
  try {
    return landrace::Conclude(landrace::Dispatch(words), json);
  } catch (const std::exception& error) {
    return landrace::Conclude(absl::InternalError(error.what()), json);
  }
}
