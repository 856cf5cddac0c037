#include "cli/flags/grammar.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>
#include <sstream>

#include "task/mistake.h"

namespace landrace {
namespace {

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

void Demand(CLI::Option* option, Grammar::Need need) {
  if (need == Grammar::Need::kRequired) option->required();
  if (need == Grammar::Need::kHidden) option->group("");
}

}  // namespace

absl::StatusOr<Grammar::Action> Grammar::Parse(const std::vector<std::string>& words,
                                               const std::function<void(Grammar)>& declare) {
  CLI::App app("landrace breeds fast, checked GPU kernels.", "landrace");
  app.set_version_flag("--version", "landrace " LANDRACE_VERSION);
  app.require_subcommand(0, 1);
  Actions actions;
  declare(Grammar(app, actions));
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    return Action([text = text.str()]() -> Exit {
      std::fputs(text.c_str(), stdout);
      return 0;
    });
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(fmt::format("{} (see `{} --help`)", Complaint(app, error),
                                                  CommandWords(ChosenCommand(app))));
  }
  const auto action = actions.find(&ChosenCommand(app));
  if (action != actions.end()) return action->second;
  std::fputs(app.help().c_str(), stderr);
  return absl::InvalidArgumentError("give a command");
}

Grammar Grammar::Command(const std::string& name, const std::string& help,
                         const std::string& example, Action action) const {
  CLI::App& added = *app_->add_subcommand(name, help);
  added.footer(fmt::format("Example: {} {}", CommandWords(added), example));
  for (CLI::App* outer = app_; outer != nullptr; outer = outer->get_parent()) {
    if (outer->get_footer().empty()) outer->footer(added.get_footer());
  }
  (*actions_)[&added] = std::move(action);
  return {added, *actions_};
}

Grammar Grammar::Group(const std::string& name, const std::string& help) const {
  // It would inherit the program's example.
  return {*app_->add_subcommand(name, help)->require_subcommand(0, 1)->footer(""), *actions_};
}

void Grammar::Operand(const std::string& name, std::string& value, const std::string& help,
                      Need need) const {
  Demand(app_->add_option(name, value, help), need);
}

void Grammar::Operands(const std::string& name, std::vector<std::string>& values,
                       const std::string& help, Need need) const {
  Demand(app_->add_option(name, values, help), need);
}

void Grammar::Value(const std::string& name, const std::string& kind, Flag& flag,
                    const std::string& help, Need need) const {
  const auto keep = [&flag](const std::string& value) { flag = value; };
  Demand(app_->add_option_function<std::string>(name, keep, help)->type_name(kind), need);
}

void Grammar::Values(const std::string& name, const std::string& kind,
                     std::vector<std::string>& values, const std::string& help) const {
  app_->add_option(name, values, help)->type_name(kind)->allow_extra_args(false);
}

void Grammar::Toggle(const std::string& name, bool& flag, const std::string& help) const {
  app_->add_flag(name, flag, help);
}

void Grammar::Switch(const std::string& name, std::optional<bool>& flag, const std::string& help,
                     bool by_default) const {
  const std::string change = (by_default ? "--no-" : "--") + name;
  const std::string undo = (by_default ? "--" : "--no-") + name;
  app_->add_flag_callback(
      change, [&flag, by_default] { flag = !by_default; }, help);
  app_->add_flag_callback(
      undo, [&flag, by_default] { flag = by_default; }, "Undo " + change);
}

}  // namespace landrace
