// Declares commands and their flags. The parser behind it is slow to compile, so it stays in
// grammar.cc.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "task/status.h"

namespace CLI {
class App;
}

namespace landrace {

// The exit status, or an error that has yet to be printed.
using Exit = absl::StatusOr<int>;
using Flag = std::optional<std::string>;

// A handle to the program or to one command. The variables that it fills outlive the parse.
class Grammar {
 public:
  using Action = std::function<Exit()>;

  // Lets `declare` describe the program, reads the words, and gives what they ask for: a command,
  // or the printing of help or of the version.
  static absl::StatusOr<Action> Parse(const std::vector<std::string>& words,
                                      const std::function<void(Grammar)>& declare);

  // `example` follows the command's name in its help.
  Grammar Command(const std::string& name, const std::string& help, const std::string& example,
                  Action action) const;
  // A command that only holds others. Its help has the example of the first, as the program's does.
  Grammar Group(const std::string& name, const std::string& help) const;

  enum class Need { kOptional, kRequired, kHidden };

  void Operand(const std::string& name, std::string& value, const std::string& help,
               Need need = Need::kRequired) const;
  void Operands(const std::string& name, std::vector<std::string>& values, const std::string& help,
                Need need = Need::kRequired) const;
  // `kind` stands for the value in the help: "DIR".
  void Value(const std::string& name, const std::string& kind, Flag& flag, const std::string& help,
             Need need = Need::kOptional) const;
  // One that may be given several times.
  void Values(const std::string& name, const std::string& kind, std::vector<std::string>& values,
              const std::string& help) const;
  void Toggle(const std::string& name, bool& flag, const std::string& help) const;
  // --no-NAME, and --NAME to undo it on a resume. For what is off by default, the help is --NAME's.
  void Switch(const std::string& name, std::optional<bool>& flag, const std::string& help,
              bool by_default = true) const;

 private:
  using Actions = std::map<const CLI::App*, Action>;
  Grammar(CLI::App& app, Actions& actions) : app_(&app), actions_(&actions) {}

  CLI::App* app_;
  Actions* actions_;
};

}  // namespace landrace
