#include "exporters/namespacing.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace landrace {
namespace {

std::string Wrapped(const std::string& text) {
  return "namespace k {\n" + text + "}  // namespace k\n";
}

TEST(InNamespace, DropsCLinkageFromWhatTheFileDefines) {
  EXPECT_EQ(InNamespace("extern \"C\" __global__ void f() {}\n", "k"),
            Wrapped("__global__ void f() {}\n"));
  EXPECT_EQ(InNamespace("#define KERNEL extern\"C\"__global__\n", "k"),
            Wrapped("#define KERNEL __global__\n"));
  EXPECT_EQ(InNamespace("extern \"C\"\n{\n}\n", "k"), Wrapped("extern \"C++\"\n{\n}\n"));
}

TEST(InNamespace, KeepsCLinkageOnTheCompilersOwnFunctions) {
  const std::string source = "extern \"C\" __device__ float __nv_expf(float);\n";
  EXPECT_EQ(InNamespace(source, "k"), Wrapped(source));
}

TEST(InNamespace, LeavesIncludesOutsideAndInOrder) {
  EXPECT_EQ(InNamespace("#include <a>\n#if X\n # include <b> /* one\ntwo */\n#endif\nint i;", "k"),
            "#include <a>\n" + Wrapped("#if X\n") + " # include <b> /* one\ntwo */\n" +
                Wrapped("#endif\nint i;\n"));
}

TEST(InNamespace, ReadsNoCodeInCommentsOrLiterals) {
  const std::string source = R"source(/* {
#include <a>
*/
// extern "C" { \
#include <b>
#define OPEN {
char c = '{', d = '\''; int i = 1'000; auto s = "\"{ extern \"C\"";
auto r = R"x({ )"
#line 3
)x";
)source";
  EXPECT_EQ(InNamespace(source + "#include <c>\n", "k"), Wrapped(source) + "#include <c>\n");
}

TEST(InNamespace, DropsLineDirectives) {
  EXPECT_EQ(InNamespace("#line 1 \"a.cu\"\r\nint i;\r\n", "k"), Wrapped("int i;\r\n"));
}

TEST(InNamespace, KeepsInSightOnlyTheToolkitFunctionsThatAreOverloaded) {
  const std::string source = "float4 fmaxf(float4 a, float4 b) { if (expf(a.x)) { return b; } }\n";
  EXPECT_EQ(InNamespace(source, "k"), Wrapped("using ::fmaxf;\n" + source));
}

}  // namespace
}  // namespace landrace
