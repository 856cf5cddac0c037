#include "tests/user_kernels/user_files.h"

namespace landrace {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kStoresOne = "\nKERNEL k(GLOBAL float* y) { y[0] = 1; }";

class Includes : public WithEachCompiler {};
INSTANTIATE_ON_EACH_TARGET(Includes);

TEST_P(Includes, HeadersComeFromTheKernelsFolderAndTheTasks) {
  files_.Write("src/a.h", "#pragma once\n#include \"sub/b.h\"\nenum { kA = kB + TILE };");
  files_.Write("src/sub/b.h",
               "#ifndef B_H\n#define B_H\n#include \"../a.h\"\n#include \"c.h\"\n#endif");
  files_.Write("src/sub/c.h", "/* caf\xe9 */ enum { kB = 2 };\r\n");
  files_.Write("lib/deep/d.h", "#pragma once\nenum { kD = LEVEL };");
  files_.task_keys = "include: [lib]\noptions: [-DLEVEL=3, -DTILE=1]";
  files_.header = "params: {TILE: [8]}, ";
  EXPECT_EQ(files_.Outcome(kHoldsMacro + std::string(R"(#if defined(NEVER)
#include "a.h"
#include <nowhere.h>
#endif
#include "a.h"
# include /* again */ "./a.h"
#include <deep/d.h>
#include "../lib/deep/d.h"
#if !__has_include("sub/c.h") || __has_include(<absent.h>)
#error
#endif
HOLDS(sum, kA + kD == 13 && __LINE__ == 14);)") +
                           kStoresOne),
            "OK");
}

TEST_P(Includes, ErrorGivesItsOwnFileAndLine) {
  files_.Write("src/sub/bad.h", "#if 0\n#include \"../fine.h\"\n#endif\nenum { kA = missing };");
  files_.Write("src/fine.h", "\n\n\n");
  EXPECT_THAT(files_.Outcome("#line 70 \"other\"\n#include \"sub/bad.h\"\nenum { kB = gone };"),
              AllOf(ContainsRegex("sub/bad.h[:(]4[:)][^\n]*missing"),
                    ContainsRegex("k.c[ul][:(]4[:)][^\n]*gone")));
}

// If it were read, the file would make the compiler say so.
TEST_P(Includes, NoSpellingReadsAFileOutside) {
  const std::string secret = files_.Write("secret.h", "#error LEAKED\n").string();
  std::filesystem::create_symlink(secret, files_ / "link");
  files_.Write("src/notes.txt", "#error LEAKED\n");
  std::filesystem::create_symlink(secret, files_ / "src/link.h");
  const char* spellings[] = {"#include \"{0}\"",
                             "#include <{0}>",
                             "#include \"../secret.h\"",
                             "#include <cuda/../../../../../../../..{0}>",
                             "#include \"link.h\"",
                             "#include \"notes.txt\"",
                             "#define FILE \"{0}\"\n#include FILE",
                             "#inc\\\nlude \"{0}\"",
                             "#\\\ninclude \"{0}\"",
                             "#inc\\ \nlude \"{0}\"",
                             "#inc?\?/\nlude \"{0}\"",
                             "%:include \"{0}\"",
                             "%\\\n:include \"{0}\"",
                             "?\?=include \"{0}\"",
                             "/*\n// */ #include \"{0}\"",
                             "#/*\n*/include \"{0}\"",
                             "\f#\vinclude \"{0}\"",
                             "#\xc2\xa0include \"{0}\"",
                             "\\u00a0#include \"{0}\"",
                             "/* *\\\n/ #include \"{0}\"\n/* */",
                             "#if 0\nR\"(\n#endif\n#include \"{0}\"\n#if 0\n)\"\n#endif\n#error",
                             "#include_next \"{0}\"",
                             "#import \"{0}\"",
                             "#embed \"{0}\"",
                             "#line 1 \"{0}\"\nnonsense here;"};
  for (const char* spelling : spellings) {
    EXPECT_THAT(files_.Outcome(fmt::format(fmt::runtime(spelling), secret) + kStoresOne),
                AllOf(HasSubstr("INVALID_ARGUMENT"), Not(HasSubstr("LEAKED"))))
        << spelling;
  }
  EXPECT_THAT(files_.Outcome(fmt::format("#include \"{}\"", secret)),
              AllOf(HasSubstr("cannot include"), HasSubstr("the task lists under include")));
  EXPECT_EQ(
      files_.Outcome(fmt::format("// #include \"{0}\"\n/*\n#include \"{0}\"\n*/\n"
                                 "#define HAS __has_include\n"
                                 "#if HAS(\"{0}\") || __has_include(\"{0}\")\n#error\n#endif{1}",
                                 secret, kStoresOne)),
      "OK");
}

TEST(IncludeLimits, AssemblyCannotEmbedAFileOnACpu) {
  UserFiles files(proto::TARGET_OPENCL);
  if (!files.CanCompile() || !TestDevice(proto::TARGET_OPENCL)->is_cpu()) GTEST_SKIP() << "no CPU";
  const std::string secret = files.Write("secret.h", "LEAKED").string();
  for (const char* keyword : {"__asm__", "GLUE(__a, sm)"}) {
    EXPECT_THAT(
        files.Outcome(fmt::format("#define GLUE(a, b) a##b\n{}(\".inc\" \"bin \\\"{}\\\"\");{}",
                                  keyword, secret, kStoresOne)),
        HasSubstr("Inline assembly is not allowed"));
  }
}

TEST(IncludeLimits, HeaderThatIncludesItselfEnds) {
  UserFiles files;
  std::string many;
  for (int i = 0; i < 3; ++i) many += "#include \"self.h\"\n";
  files.Write("src/self.h", many);
  EXPECT_THAT(Must(files.Resolve(many + kStoresOne)).translation_unit(), HasSubstr("too deeply"));
}

TEST(Options, EachReachesItsOwnTargetAndNoGeneratedKernel) {
  for (const proto::Target target : {proto::TARGET_CUDA, proto::TARGET_OPENCL}) {
    UserFiles files(target);
    files.task_keys = "options: -O3 -fmad=true -cl-mad-enable --fmad false -Xptxas -dlcm=cg -Dy=2";
    const proto::LaunchPlan plan = Must(files.Resolve(kStoresOne));
    if (files.cuda()) {
      EXPECT_THAT(plan.options(), ElementsAre("--fmad=false", "--ptxas-options=-dlcm=cg"));
    } else {
      EXPECT_THAT(plan.options(), ElementsAre("-cl-mad-enable"));
    }
    const proto::LaunchPlan generated =
        Must(files.Resolve("// Generated by landrace for the task." + std::string(kStoresOne)));
    EXPECT_THAT(generated.options(), ElementsAre());
    EXPECT_THAT(generated.translation_unit(), Not(HasSubstr("#define y")));
  }
}

class CompilerFlags : public WithEachCompiler {};
INSTANTIATE_ON_EACH_TARGET(CompilerFlags);

TEST_P(CompilerFlags, AllAreAcceptedAndTakeEffect) {
  const std::string code = R"(
#if !defined(__FAST_RELAXED_MATH__) && __cplusplus < 202002L
#error the flags are missing
#endif
KERNEL k(GLOBAL float* y) { y[0] = y[1] * y[2] + y[3]; })";
  EXPECT_THAT(files_.Outcome(code), HasSubstr("the flags are missing"));
  files_.task_keys = R"(options: >
  --use_fast_math --ftz=true --prec-div=false --prec-sqrt=false --fmad=false -maxrregcount=32
  -std=c++20 --restrict --extra-device-vectorization -Xptxas -O2 -Xptxas -dlcm=ca -DNDEBUG
  -cl-mad-enable -cl-fast-relaxed-math -cl-no-signed-zeros -cl-unsafe-math-optimizations
  -cl-finite-math-only -cl-denorms-are-zero -cl-single-precision-constant -cl-std=CL3.0)";
  EXPECT_EQ(files_.Outcome(code), "OK");
}

}  // namespace
}  // namespace landrace
