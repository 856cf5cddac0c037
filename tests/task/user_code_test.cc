#include <gmock/gmock.h>

#include "task/roofline.h"
#include "task/task_proto.h"
#include "task/user_kernels.h"
#include "tests/task/scratch_folder.h"
#include "tests/task/small_tasks.h"

namespace landrace {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <typename Files>
std::vector<std::string> FileNames(const Files& files) {
  std::vector<std::string> names;
  for (const proto::SourceFile& file : files) names.push_back(file.name());
  return names;
}

class UserCodeTest : public ::testing::Test {
 protected:
  UserCodeTest() {
    const std::string header =
        "/* landrace\nlaunch: {kernel: k, grid: n, block: 1, args: [x, y, state]}\n*/\n";
    folder_.Write("task/src/k.cu", header + "#include \"near.cuh\"\n__global__ void k() {}");
    folder_.Write("task/src/near.cuh", "");
    folder_.Write("task/k.cl", header + "kernel void k() {}");
  }

  // `rest` starts on line 3.
  absl::StatusOr<Task> Load(const std::string& rest) const {
    return LoadTask(folder_.Write(
        "task/t.yaml",
        "dims: {n: 8}\ninputs: {x: f64[n], state: i32[2], a: {type: f32, value: 2}}\n" + rest));
  }

  ScratchFolder folder_;
};

TEST_F(UserCodeTest, ReferenceReplacesTheGraph) {
  const auto task = Load("reference: [src/k.cu, k.cl]\noutputs: {y: f16[n, 3]}\nupdates: [state]");
  ASSERT_EQ(task.status(), absl::OkStatus());
  EXPECT_TRUE(task->graph.empty());
  EXPECT_EQ(task->outputs[0].type.ToString(), "f16[8, 3]");
  EXPECT_EQ(task->outputs[1].updates, 1);
  EXPECT_EQ(ReferenceFor(*task, proto::TARGET_OPENCL)->file_name(), "k.cl");
  EXPECT_THAT(FileNames(ReferenceFor(*task, proto::TARGET_CUDA)->headers()),
              ElementsAre("near.cuh"));
  EXPECT_EQ(CompulsoryCost(*task).read_bytes, 64 + 8);
  EXPECT_EQ(CompulsoryCost(*task).written_bytes, 48 + 8);
  EXPECT_EQ(CompulsoryCost(*task).flops, 0);
}

TEST_F(UserCodeTest, AllOfItSurvivesTheWireAndIsCheckedThere) {
  folder_.Write("lib/a.h", "// a");
  Task task = Load(
                  "reference: src/k.cu\nstart: [k.cl, src/k.cu]\noutputs: {y: f32[1]}\n"
                  "include: ../lib\noptions: -D N=2 -O3 -maxrregcount 32")
                  .value();
  task.inputs[1].data = std::make_shared<const std::string>("12345678");
  const proto::Task sent = ToProto(task);
  const Task read = FromProto(sent).value();
  EXPECT_EQ(ToProto(read).SerializeAsString(), sent.SerializeAsString());
  EXPECT_EQ(*read.inputs[1].data, "12345678");
  EXPECT_EQ(read.starts.size(), 2);
  EXPECT_THAT(FileNames(read.headers), ElementsAre("a.h"));
  EXPECT_THAT(read.options, ElementsAre("-DN=2", "-O3", "-maxrregcount=32"));

  std::vector<proto::Task> damaged(4, sent);
  damaged[0].mutable_headers(0)->set_name("../a.h");
  damaged[1].add_options("-I.");
  damaged[2].mutable_inputs(1)->set_data("short");
  *damaged[3].add_references() = sent.references(0);
  for (const proto::Task& bad : damaged) EXPECT_FALSE(FromProto(bad).ok());
}

TEST_F(UserCodeTest, IncludeFoldersGiveOnlyHeadersFromWithin) {
  for (const char* name : {"a/x.h", "a/deep/y.cuh", "a/notes.txt", "a/.git/z.h", "b/x.h", "b/w.hpp",
                           "outside/secret.h"}) {
    folder_.Write(name, name);
  }
  std::filesystem::create_symlink("../outside/secret.h", folder_ / "a/link.h");
  std::filesystem::create_symlink("../outside", folder_ / "a/linked");
  std::filesystem::create_symlink("..", folder_ / "a/deep/loop");
  std::filesystem::create_symlink("notes.txt", folder_ / "a/notes.h");
  std::filesystem::create_symlink("../b/w.hpp", folder_ / "a/v.h");
  const auto task = Load("compute: y = x\noutputs: y\ninclude: [../a, ../b/]");
  ASSERT_EQ(task.status(), absl::OkStatus());
  EXPECT_THAT(FileNames(task->headers), ElementsAre("deep/y.cuh", "v.h", "w.hpp", "x.h"));
  EXPECT_EQ(task->headers[3].text(), "a/x.h");
  std::filesystem::resize_file(folder_.Write("b/huge.h", ""), 33 << 20);
  EXPECT_THAT(Load("compute: y = x\noutputs: y\ninclude: ../b").status().ToString(),
              HasSubstr("name narrower folders"));
}

TEST_F(UserCodeTest, MistakeGivesItsLineAndCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"compute: y = x\nreference: k.cl", "list it under 'start'"},
      {"outputs: [y]\nreference: k.cl", "'outputs' maps names to types"},
      {"outputs: {y: f32}\nreference: k.cl", "'y' needs a shape"},
      {"outputs: {x: f32[1]}\nreference: k.cl", "'x' is an input"},
      {"updates: [a]\nreference: k.cl", "passed by value"},
      {"reference: []\noutputs: {y: f32[1]}", "needs a .cu or .cl file"},
      {"reference: gone.cu\noutputs: {y: f32[1]}", "gone.cu: cannot read the file"},
      {"reference: [k.cl, k.cl]\noutputs: {y: f32[1]}", "one reference for each target"},
      {"reference: k.cl\noutputs: {z: f32[1]}", "k.cl:2: unknown tensor 'y'"},
      {"options: [-I/tmp]\nreference: k.cl\nupdates: x", "under 'include'"},
      {"options: -arch=sm_80\nreference: k.cl\nupdates: x", "each worker's own device"},
      {"options: --use-fast-math\nreference: k.cl\nupdates: x", "did you mean '--use_fast_math'"},
      {"options: -Xptxas -o=file\nreference: k.cl\nupdates: x", "takes one of"},
      {"options: -maxrregcount=1\nreference: k.cl\nupdates: x", "from 16 to 255"},
      {"options: '-DX=/*'\nreference: k.cl\nupdates: x", "must be -DNAME"}};
  for (const auto& [rest, cause] : cases) {
    EXPECT_THAT(
        Load(rest).status().ToString(),
        ::testing::AllOf(HasSubstr("INVALID_ARGUMENT"), HasSubstr("t.yaml:3: "), HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace landrace
