// The fuzzers' properties on their seeds, and on the same mutations of them in every run.

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <vector>

#include "absl/strings/escaping.h"
#include "archive/files.h"
#include "tests/fuzz/properties.h"

namespace landrace::fuzz {
namespace {

using Texts = std::vector<std::string>;

Texts SeedsOf(const std::string& target) {
  Texts seeds;
  for (const auto& entry : std::filesystem::directory_iterator("tests/fuzz/seeds/" + target)) {
    seeds.push_back(FileContents(entry.path()).value());
  }
  std::sort(seeds.begin(), seeds.end());
  return seeds;
}

Texts DictionaryOf(const std::string& target) {
  Texts words;
  std::ifstream file("tests/fuzz/dictionaries/" + target + ".dict");
  for (std::string line; std::getline(file, line);) {
    EXPECT_TRUE(absl::CUnescape(line.substr(1, line.size() - 2), &words.emplace_back())) << line;
  }
  return words;
}

std::string Mutant(const Texts& seeds, const Texts& words, std::mt19937& random) {
  const auto below = [&](size_t count) { return random() % count; };
  std::string text = seeds[below(seeds.size())];
  for (size_t changes = 1 + below(2); changes > 0; --changes) {
    const size_t at = below(text.size() + 1);
    const size_t removed = below(2) == 0 ? 0 : below(6);
    const std::string& other = seeds[below(seeds.size())];
    const size_t from = below(other.size());
    const Texts additions = {"", words[below(words.size())], words[below(words.size())],
                             std::string(1, static_cast<char>(below(256))),
                             other.substr(from, below(40))};
    text.replace(at, removed, additions[below(additions.size())]);
  }
  return text;
}

void HoldOnMutants(const std::string& target, bool (*check)(std::string_view), int mutants) {
  Texts inputs = SeedsOf(target);
  const Texts seeds = inputs;
  const Texts words = DictionaryOf(target);
  ASSERT_FALSE(seeds.empty() || words.empty());
  std::mt19937 random(1);
  for (int i = 0; i < mutants; ++i) inputs.push_back(Mutant(seeds, words, random));
  int accepted = 0;
  for (const std::string& input : inputs) {
    ASSERT_NO_THROW(accepted += check(input) ? 1 : 0) << absl::CHexEscape(input);
  }
  // Otherwise the properties of one of the two outcomes would go untried.
  EXPECT_GT(accepted, mutants / 40);
  EXPECT_LT(accepted, mutants * 9 / 10);
}

TEST(ParserProperties, HoldForCaches) { HoldOnMutants("cache", CheckCache, 2000); }
TEST(ParserProperties, HoldForExpressions) { HoldOnMutants("expression", CheckExpression, 2000); }
TEST(ParserProperties, HoldForImports) { HoldOnMutants("import", CheckImport, 1000); }
TEST(ParserProperties, HoldForKernelFiles) { HoldOnMutants("kernel", CheckKernel, 300); }
TEST(ParserProperties, HoldForNpyFiles) { HoldOnMutants("npy", CheckNpy, 2000); }
TEST(ParserProperties, HoldForReplies) { HoldOnMutants("reply", CheckReply, 2000); }
TEST(ParserProperties, HoldForTaskFiles) { HoldOnMutants("task", CheckTask, 1000); }

}  // namespace
}  // namespace landrace::fuzz
