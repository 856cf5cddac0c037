#include <fmt/format.h>
#include <gmock/gmock.h>

#include "archive/draw.h"
#include "archive/files.h"
#include "emitters/llm/reply_parser.h"
#include "prompts/device_text.h"
#include "prompts/texts.h"
#include "task/files/task_file.h"
#include "task/kernels/kernel_file.h"
#include "task/source_text.h"
#include "tests/fake_devices.h"
#include "tests/task/small_tasks.h"

namespace landrace {
namespace {

using testing::HasSubstr;

const std::string kParsedFile = R"(/* landrace
params:
  TILE: [4, 8]
launch:
  - {kernel: k, grid: [1], block: [1], args: [x, y]}
*/
__kernel void k(__global const float* x, __global float* y) {
  float sum = 0;
  for (int i = 0; i < 8; ++i) {
    sum += x[i];
  }
  y[0] = sum;
}
)";

const std::string kMarkedFile = R"(/* landrace
launch: []
*/
int kept = 1;
// EVOLVE-BLOCK-START
int open = 1;
int kept = 1;
// EVOLVE-BLOCK-END
void tail() {}
)";

std::string EditReply(const std::string& search, const std::string& replacement) {
  return fmt::format("<<<<<<< SEARCH\n{}=======\n{}>>>>>>> REPLACE\n", search, replacement);
}

std::string Swapped(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.rfind(from), from.size(), to);
}

std::string SourceOrProblem(const std::string& reply, const std::string& current = kParsedFile) {
  const ParsedReply parsed = ParseReply(reply, current);
  return parsed.source.ok() ? *parsed.source : "problem: " + parsed.source.status().ToString();
}

TEST(ReplyParser, FindsTheFileAndTheIdeaHoweverTheyAreWrapped) {
  const size_t code = kParsedFile.find("__kernel");
  const std::string draft = Swapped(kParsedFile, "sum = 0", "sum = 9");
  for (const std::string& reply : {
           "IDEA: Sum once.\n```opencl\n" + kParsedFile + "```",
           "Let me see.\n\n**Idea:** Sum\nonce.\n\n~~~~c\n" + kParsedFile + "~~~~\nDone.",
           "## IDEA:\n\nSum once.\r\n```\r\n" + kParsedFile + "```\r\n```\nvoid use() {}\n```",
           "```c\n" + draft + "```\nNo.\nIDEA: Sum once.\n```c\n" + kParsedFile + "```",
           EditReply("nowhere\n", "") + "IDEA: Sum once.\n```c\n" + kParsedFile + "```",
           "```\nIDEA: Sum once.\n" + kParsedFile + "```",
           "Sum once.\n```yaml\n" + kParsedFile.substr(0, code) + "```\n```c\n" +
               kParsedFile.substr(code) + "```",
           "IDEA: Sum once.\n" + kParsedFile + "That is all.",
       }) {
    EXPECT_EQ(SourceOrProblem(reply, ""), kParsedFile) << reply;
    EXPECT_EQ(ParseReply(reply, "").idea, "Sum once.") << reply;
  }
}

TEST(ReplyParser, ReadsThePromptsOwnExamplesAsFilesThatResolve) {
  const Task task =
      MustParse(TaskText("x: 'f32[8, 300]', w: 'f32[300]'", "y = x * w"), {{"cols", 300}});
  for (const proto::Device& device : {FakeHopper(), FakeDevice()}) {
    proto::Kernel kernel;
    kernel.set_target(device.target());
    kernel.set_source(
        SourceOrProblem(PromptTexts().Fill("example_" + FenceLanguage(device.target())), ""));
    EXPECT_EQ(ResolveKernel(kernel, task, device).status(), absl::OkStatus());
  }
}

// model_written/ has a model's own answers to prompts for these tasks.
TEST(ReplyParser, ReadsModelWrittenAnswersAsFilesThatResolve) {
  const std::vector<std::tuple<std::string, std::string, proto::Device, DimOverrides, std::string>>
      cases = {{"linear_bf16", "cuda", FakeHopper(), {}, "Run the product on wgmma"},
               {"norm_silu",
                "cuda",
                FakeHopper(),
                {{"rows", 4096}, {"cols", 5000}},
                "One block per row"},
               {"norm_silu", "opencl", FakeDevice(), {}, "Software-pipeline the rows"}};
  for (const auto& [name, language, device, dims, idea] : cases) {
    const std::string reply =
        FileContents(fmt::format("tests/prompts/model_written/{}_{}.md", name, language)).value();
    const ParsedReply parsed = ParseReply(reply, "");
    EXPECT_THAT(parsed.idea, testing::StartsWith(idea));
    proto::Kernel kernel;
    kernel.set_target(device.target());
    kernel.set_source(parsed.source.value());
    EXPECT_THAT(reply, HasSubstr(Fenced(kernel.source(), language)));
    const Task task = LoadTask(fmt::format("bench/prompts/{}.yaml", name), dims).value();
    EXPECT_EQ(ResolveKernel(kernel, task, device).status(), absl::OkStatus()) << name;
  }
}

TEST(ReplyParser, SaysWhyAReplyHasNoKernel) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "neither a whole file"},
      {"I cannot help.", "neither a whole file"},
      {"```c\nvoid k() {}\n```", "has no header"},
      {"```c\n" + kParsedFile, "not closed"},
      {"```c\n/* landrace\nlaunch: []\n*/\n```", "no code"},
      {Swapped(kParsedFile, "  y[0] = sum;\n}\n", ""), "neither a whole file"},
      {"<<<<<<< SEARCH\n  y[0] = sum;\n=======\n  y[0]", "does not end"},
      {EditReply("  y[0] = sum;\n", "a\n=======\nb\n"), "must have one"},
      {EditReply("sum\n", "total\n"), "is in 3 places"},
  };
  for (const auto& [reply, why] : cases) EXPECT_THAT(SourceOrProblem(reply), HasSubstr(why));
  EXPECT_THAT(SourceOrProblem(EditReply("a\n", "b\n"), ""), HasSubstr("no current kernel"));
}

TEST(ReplyParser, AppliesASearchThatDiffersInSpacesIndentationOrLineEnds) {
  const std::string wanted = Swapped(kParsedFile, "    sum += x[i];\n", "    sum -= x[i];\n");
  for (const std::string& reply : {
           EditReply("    sum += x[i];\n", "    sum -= x[i];\n"),
           EditReply("sum+=x[ i ];  \n", "sum -= x[i];\n"),
           EditReply("\tsum += x[i];\r\n\r\n", "\tsum -= x[i];\r\n"),
           EditReply("+= x[i]\n", "-= x[i]\n"),
           "```diff\n" + EditReply("sum +=\n x[i];\n", "sum -= x[i];\n") + "```\n",
           EditReply("sum += x[i];\n", "between;\n") + EditReply("between;\n", "sum -= x[i];\n"),
       }) {
    EXPECT_EQ(SourceOrProblem(reply), wanted) << reply;
  }
  EXPECT_EQ(SourceOrProblem(EditReply("TILE: [4, 8]\n", "TILE: [8]\nMORE: [1]\n")),
            Swapped(kParsedFile, "  TILE: [4, 8]\n", "  TILE: [8]\n  MORE: [1]\n"));
}

TEST(ReplyParser, ShowsTheNearestTextWhenASearchMisses) {
  const std::string problem =
      SourceOrProblem(EditReply("y[0] = sum;\n", "y[0] = 1;\n") +
                      EditReply("  for (int j = 0; j < 8; j++) {\n    sum += x[j];\n", "  {\n"));
  EXPECT_THAT(problem, HasSubstr("edit 2 of 2"));
  EXPECT_THAT(problem, HasSubstr("line 9:\n  for (int i = 0; i < 8; ++i) {\n    sum += x[i];"));
}

TEST(ReplyParser, KeepsLineBoundariesAndProtectedTextThroughEmptySearchesAndStrayEdits) {
  const std::string end = "// EVOLVE-BLOCK-END";
  EXPECT_EQ(SourceOrProblem(EditReply("", "int more;\n"), kMarkedFile),
            Swapped(kMarkedFile, end, "int more;\n" + end));
  EXPECT_EQ(SourceOrProblem(EditReply("\n", "int more;\n"), "int last;"), "int last;\nint more;\n");
  EXPECT_EQ(SourceOrProblem(EditReply("int kept = 1;\n", "int kept = 2;\n"), kMarkedFile),
            Swapped(kMarkedFile, "kept = 1", "kept = 2"));
  const std::string inside = Swapped(kMarkedFile, "open = 1", "open = 2");
  EXPECT_EQ(SourceOrProblem("```\n" + inside + "```", kMarkedFile), inside);
  for (const std::string& reply : {
           EditReply("void tail() {}\n", "void tail() { cheat(); }\n"),
           EditReply("launch: []\n", "launch: [other]\n"),
           EditReply(end + "\n", ""),
           EditReply("int open = 1;\n", end + "\nint out;\n// EVOLVE-BLOCK-START\n"),
           "```\n" + Swapped(kMarkedFile, "tail", "other") + "```",
           "```\n" + kParsedFile + "```",
       }) {
    EXPECT_THAT(SourceOrProblem(reply, kMarkedFile), HasSubstr("changes protected text")) << reply;
  }
}

TEST(CodeFingerprint, IgnoresCommentsAndSpacingButNothingThatACompilerOrTheHeaderReads) {
  const auto same = [](const std::string& a, const std::string& b) {
    return CodeFingerprint(a) == CodeFingerprint(b);
  };
  EXPECT_TRUE(same(kParsedFile, Swapped(kParsedFile, "sum = 0;", "sum=0; // Start.\n/* x */")));
  EXPECT_TRUE(same(kParsedFile, Swapped(kParsedFile, "[4, 8]", "[4,  8]  # Tuned.\n")));
  EXPECT_FALSE(same(kParsedFile, Swapped(kParsedFile, "[4, 8]", "[8, 4]")));
  EXPECT_FALSE(same(kParsedFile, Swapped(kParsedFile, "  TILE", "TILE")));
  EXPECT_FALSE(same("asm(\"ld.ca\");", "asm(\"ld.cg\");"));
  EXPECT_FALSE(same("a + +b", "a ++b"));
  EXPECT_FALSE(same("#define F (x)\n", "#define F(x)\n"));
  EXPECT_FALSE(same("#define A 1\n+ 2\n", "#define A 1 + 2\n"));
}

TEST(ReplyParser, NeverChangesProtectedTextOrGivesOtherThanUtf8WhateverTheBytes) {
  const std::vector<std::string> pieces = {"<<<<<<< SEARCH\n",
                                           "=======\n",
                                           ">>>>>>> REPLACE\n",
                                           "```\n",
                                           "\n",
                                           "IDEA:",
                                           "\xff",
                                           "\r",
                                           "int kept = 1;\n",
                                           "// EVOLVE-BLOCK-END\n",
                                           "/* landrace\n",
                                           "*/",
                                           "{",
                                           "}",
                                           "open",
                                           " ",
                                           std::string(1, '\0'),
                                           kMarkedFile,
                                           EditReply("", "\xe2\x82\n"),
                                           EditReply("open\n", "//\n")};
  Rng rng(1);
  int kernels = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string reply;
    for (int k = DrawBelow(9, rng); k > 0; --k) reply += pieces[DrawBelow(pieces.size(), rng)];
    const ParsedReply parsed = ParseReply(reply, kMarkedFile);
    CodeFingerprint(reply);
    EXPECT_EQ(front::AsUtf8(parsed.idea), parsed.idea);
    if (!parsed.source.ok()) continue;
    ++kernels;
    EXPECT_EQ(front::AsUtf8(*parsed.source), *parsed.source);
    EXPECT_THAT(*parsed.source, testing::ContainsRegex("int kept = 1;\\s+// EVOLVE-BLOCK-START"));
    EXPECT_THAT(*parsed.source, HasSubstr("void tail() {}")) << reply;
  }
  EXPECT_GT(kernels, 100);
}

}  // namespace
}  // namespace landrace
