#include "cli/flags/shared_flags.h"
#include "cli/kb/kb_commands.h"
#include "cli/kb/kb_upkeep.h"

namespace landrace {
namespace {

void AddEmbedder(Grammar app, Invocation& in) {
  app.Value("--embedder", "words|openai:MODEL", in.kb.embedder, "What compares texts (words)");
  app.Value("--embedder-url", "URL", in.kb.embedder_url, "An OpenAI-compatible base URL");
}

void AddQueryFlags(Grammar query, Invocation& in) {
  query.Operands("TEXT", in.kb.text, "The work or the technique, in words",
                 Grammar::Need::kOptional);
  query.Value("--task", "FILE", in.task, "Advice for this task file");
  AddSet(query, in);
  query.Value("--device", "NAME", in.kb.device,
              "Only from models with this in their name, or cpu or gpu");
  query.Value("--bottleneck", "NAME", in.kb.bottleneck, "Only for this state, such as latency");
  query.Value("--dtype", "TYPE", in.kb.dtype, "Only for this type, such as bf16");
  query.Value("--top", "N", in.kb.top, "How many insights (10)");
  query.Toggle("--pitfalls", in.kb.pitfalls, "What lost or failed, in place of what helped");
  AddEmbedder(query, in);
}

}  // namespace

void DeclareKbCommands(Grammar program, Invocation& in) {
  const auto add_folder = [&](Grammar command) {
    command.Value("--knowledge", "DIR", in.search.knowledge,
                  "The knowledge base (in your data folder)");
    return command;
  };
  const Grammar kb =
      add_folder(program.Group("kb", "Ask the knowledge base, or move what it knows"));
  kb.Toggle("--json", in.report.json, "Print one JSON object");
  const auto add = [&](const std::string& name, Exit (*command)(const Invocation&),
                       const std::string& help, const std::string& example) {
    return add_folder(AddCommand(kb, in, name, command, help, example));
  };
  Grammar query = add("query", KbQueryCommand, "Print the techniques that helped in such work",
                      "\"softmax over long rows\" --device H100");
  AddQueryFlags(query, in);
  Grammar stats =
      add("stats", KbStatsCommand, "Check the records, and count what is known", "--json");
  for (const Grammar asks : {query, stats}) {
    AddConnectFlags(asks, in);
    AddStarter(asks, in);
  }
  add("export", KbExportCommand, "Write all of it as JSON Lines", "team.jsonl")
      .Operand("FILE", in.kb.file, "The file to write, or -");
  add("import", KbImportCommand, "Merge an exported file into it", "team.jsonl")
      .Operand("FILE", in.kb.file, "The file to read, or -");
  add("starter", KbStarterCommand, "Merge the starter pack into it", "--knowledge team.kb");
  add("edits", KbEditsCommand, "List the edits that models have made to insights", "--json")
      .Value("--run", "RUN", in.kb.run, "Only those of the run with this id");
  Grammar revert = add("revert", KbRevertCommand, "Take edits back", "5f3a9c");
  revert.Operands("EDIT", in.kb.edits, "An edit's id, or the start of it",
                  Grammar::Need::kOptional);
  revert.Value("--run", "RUN", in.kb.run, "All edits of the run with this id");
  revert.Toggle("--restore", in.kb.restore, "Put them in force again");
  add("repair", KbRepairCommand, "Build a damaged one again from what can be read", "--json");
  Grammar serve =
      add("serve", KbServeCommand, "Answer queries over gRPC", "--listen 127.0.0.1:7071");
  serve.Value("--listen", "HOST:PORT", in.search.listen, "Beyond loopback, it asks for a token",
              Grammar::Need::kRequired);
  AddListenerFlags(serve, in.service);
  AddEmbedder(serve, in);
}

}  // namespace landrace
