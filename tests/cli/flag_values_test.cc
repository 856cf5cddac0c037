#include "cli/flags/flag_values.h"

#include <gtest/gtest.h>

#include "cli/flags/settings.h"
#include "cli/shell/words.h"

namespace landrace {
namespace {

using Limits = std::pair<double, int64_t>;

Limits LimitsOf(const absl::StatusOr<proto::Settings>& settings) {
  return {settings.value().budget_seconds(), settings.value().evaluations()};
}

TEST(Flags, GiveThirtySecondsUnlessALimitIsNamed) {
  EXPECT_EQ(LimitsOf(SettingsForRun({})), Limits(30, 0));
  EXPECT_EQ(LimitsOf(SettingsForRun({.evals = "010"})), Limits(0, 10));
  EXPECT_EQ(LimitsOf(SettingsForRun({.budget = "1h30m", .evals = "5"})), Limits(5400, 5));
  EXPECT_EQ(LimitsOf(SettingsForRun({.budget = "2.5"})), Limits(2.5, 0));
}

TEST(Flags, RefuseABudgetThatIsNoTime) {
  for (const char* text : {"", "0", "-5s", "inf", "nan", "10 minutes", "1h30", "5d"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(SettingsForRun({.budget = text}).status())) << text;
  }
}

TEST(Flags, OnResumeReplaceASingleLimitAndKeepTheOtherOfTwo) {
  const proto::Settings one = SettingsForRun({.budget = "10s", .seed = "4"}).value();
  const proto::Settings two = SettingsForRun({.budget = "10s", .evals = "20"}).value();
  EXPECT_EQ(LimitsOf(SettingsForResume({}, one)), Limits(10, 0));
  EXPECT_EQ(LimitsOf(SettingsForResume({.evals = "40"}, one)), Limits(0, 40));
  EXPECT_EQ(LimitsOf(SettingsForResume({.evals = "40"}, two)), Limits(10, 40));
  EXPECT_EQ(SettingsForResume({.evals = "40"}, one)->seed(), 4);
}

TEST(Flags, TakeIslandsOnlyWithTheirSelection) {
  EXPECT_EQ(SettingsForRun({.islands = "3"})->archive().selection(), proto::SELECTION_ISLANDS);
  EXPECT_EQ(SettingsForRun({.selection = "islands"})->archive().islands(), 4);
  EXPECT_FALSE(SettingsForRun({.selection = "uniform", .islands = "3"}).ok());
}

TEST(Flags, TakeSizesAsTaskFilesWriteThem) {
  EXPECT_EQ(ReadDimOverrides({"a=4_096", "b=1e3", "c = 1 << 20", "d=010", "α=0x10"}).value(),
            (DimOverrides{{"a", 4096}, {"b", 1000}, {"c", 1 << 20}, {"d", 10}, {"u03b1", 16}}));
  for (const char* text :
       {"n=", "n=-1", "n=1.5", "n=1.000", "n=4,096", "n=2^10", "n=1e30", "n=m"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ReadDimOverrides({text}).status())) << text;
  }
  EXPECT_EQ(ReadInteger("--evals", "1e3", 1, 5000).value(), 1000);
  EXPECT_EQ(ReadInteger("--tune-at", " 4_096", 1, 5000).value(), 4096);
  for (const char* text : {"", "1e4", "1e-1", "8-1", "1 0", "true"}) {
    EXPECT_FALSE(ReadInteger("--evals", text, 1, 5000).ok()) << text;
  }
}

TEST(Words, KeepUsersTextHarmless) {
  EXPECT_EQ(Printable("a\x1b[2Jb\n"), "a?[2Jb\n");
  EXPECT_EQ(ShellWord("runs/a-1"), "runs/a-1");
  EXPECT_EQ(ShellWord("it's $HOME"), "'it'\\''s $HOME'");
}

}  // namespace
}  // namespace landrace
