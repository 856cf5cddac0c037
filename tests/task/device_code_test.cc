#include "task/device_code.h"

#include <gmock/gmock.h>

namespace landrace::device_code {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(DeviceCode, BlanksCommentsAndLiteralsInPlace) {
  EXPECT_EQ(CodeOf("a/*\n*/b\"c\"d'e'f// g\nh"), "a     b   d   f    \nh");
}

TEST(DeviceCode, FindsNoCommentInsideALiteral) {
  EXPECT_THAT(Comments(R"x("\"//" '"' "/*" R"a(")/*)a")x"), IsEmpty());
}

TEST(DeviceCode, ADigitSeparatorOpensNoLiteral) {
  EXPECT_THAT(Comments("1'000 /* a */"), ElementsAre("/* a */"));
}

TEST(DeviceCode, ABackslashContinuesALineOrALineComment) {
  EXPECT_EQ(CodeOf("#define A \\\r\n1\nb"), "#define A    1\nb");
  EXPECT_THAT(Comments("// a\\\\\nb\nc"), ElementsAre("// a\\\\\nb"));
}

TEST(DeviceCode, WhatIsLeftOpenEndsWithItsLineOrTheText) {
  EXPECT_EQ(CodeOf("#error don't\na"), "#error don  \na");
  EXPECT_EQ(CodeOf("a\"\\"), "a  ");
  EXPECT_THAT(Comments("a /*/ b"), ElementsAre("/*/ b"));
}

}  // namespace
}  // namespace landrace::device_code
