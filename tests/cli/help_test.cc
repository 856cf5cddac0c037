#include <gmock/gmock.h>

#include <iomanip>
#include <sstream>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/commands.h"

namespace landrace {
namespace {

using CommandLine = std::vector<std::string>;

absl::StatusOr<Grammar::Action> ParseCommandLine(const CommandLine& words, Invocation& invocation) {
  return Grammar::Parse(words, [&](Grammar program) { DeclareProgram(program, invocation); });
}

std::string PrintedBy(CommandLine command, const std::string& flag) {
  command.push_back(flag);
  Invocation invocation;
  testing::internal::CaptureStdout();
  const Exit exit = ParseCommandLine(command, invocation).value()();
  std::string text = testing::internal::GetCapturedStdout();
  EXPECT_EQ(exit.value(), kExitDone);
  return text;
}

CommandLine SplitAsAShellDoes(const std::string& line) {
  std::istringstream stream(line);
  CommandLine words;
  for (std::string word; stream >> std::quoted(word);) words.push_back(word);
  return words;
}

struct HelpPage {
  std::vector<CommandLine> examples;  // Without the program's name.
  std::vector<std::string> inner_commands;
};

HelpPage HelpPageOf(const CommandLine& command) {
  HelpPage page;
  bool in_list = false;
  for (const absl::string_view part : absl::StrSplit(PrintedBy(command, "--help"), '\n')) {
    const std::string line(part);
    const CommandLine words = SplitAsAShellDoes(line);
    if (line.starts_with("Example: landrace ")) {
      page.examples.emplace_back(words.begin() + 2, words.end());
    }
    if (in_list && line.find_first_not_of(' ') == 2) page.inner_commands.push_back(words[0]);
    if (!line.starts_with(' ')) in_list = line == "Subcommands:";
  }
  return page;
}

TEST(Help, OfEveryCommandHasAnExampleOfItThatParses) {
  std::vector<CommandLine> commands = {{}};
  for (size_t next = 0; next < commands.size(); ++next) {
    const CommandLine command = commands[next];
    SCOPED_TRACE("landrace " + absl::StrJoin(command, " "));
    const HelpPage page = HelpPageOf(command);
    EXPECT_FALSE(page.examples.empty());
    for (CommandLine example : page.examples) {
      Invocation invocation;
      EXPECT_EQ(ParseCommandLine(example, invocation).status(), absl::OkStatus());
      example.resize(command.size());
      EXPECT_EQ(example, command);
    }
    for (const std::string& name : page.inner_commands) {
      commands.emplace_back(command).push_back(name);
    }
  }
  EXPECT_THAT(commands, testing::IsSupersetOf<CommandLine>({{"run"}, {"kb"}, {"kb", "serve"}}));
}

TEST(Help, AnExampleThatIsWrongWouldNotParse) {
  for (const char* line : {"check a.yaml", "run a.yaml --budgets 1s", "doctor now", "kb ask"}) {
    Invocation invocation;
    EXPECT_TRUE(
        absl::IsInvalidArgument(ParseCommandLine(SplitAsAShellDoes(line), invocation).status()))
        << line;
  }
}

TEST(Version, IsOneLineWithTheProjectsNumber) {
  EXPECT_EQ(PrintedBy({}, "--version"), "landrace " LANDRACE_VERSION "\n");
}

}  // namespace
}  // namespace landrace
