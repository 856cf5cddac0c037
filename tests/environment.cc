// Linked into every test program, so that no test meets its user's knowledge base or embedder, or
// what another test has learned.
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace landrace {
namespace {

class PrivateDataFolder : public testing::EmptyTestEventListener {
  void OnTestProgramStart(const testing::UnitTest& /*tests*/) override {
    for (const char* name : {"LANDRACE_EMBEDDER", "LANDRACE_EMBEDDER_URL", "LANDRACE_EMBEDDER_KEY",
                             "OPENAI_BASE_URL", "OPENAI_API_KEY"}) {
      unsetenv(name);
    }
    folder_ = std::filesystem::absolute(testing::TempDir()) / "landrace-data-XXXXXX";
    if (mkdtemp(folder_.data()) == nullptr) std::abort();
    setenv("XDG_DATA_HOME", folder_.c_str(), 1);
    setenv("LANDRACE_STARTER", "off", 1);
  }
  void OnTestEnd(const testing::TestInfo& /*test*/) override { Remove(folder_ + "/landrace"); }
  void OnTestProgramEnd(const testing::UnitTest& /*tests*/) override { Remove(folder_); }

  static void Remove(const std::string& folder) {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  std::string folder_;
};

[[maybe_unused]] const bool kPrivateDataFolder =
    (testing::UnitTest::GetInstance()->listeners().Append(new PrivateDataFolder), true);

}  // namespace
}  // namespace landrace
