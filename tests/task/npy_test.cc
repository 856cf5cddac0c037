#include <gmock/gmock.h>

#include "task/interpreter.h"
#include "tests/task/scratch_folder.h"
#include "tests/task/small_tasks.h"

namespace landrace {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <typename Element>
std::string NpyElements(const std::vector<Element>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)};
}

std::string Npy(const std::string& type, const std::string& shape, const std::string& data,
                char version = 1, const std::string& fortran = "False") {
  const std::string header =
      fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", type, fortran, shape);
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return std::string("\x93NUMPY") + version + '\0' + length + header + data;
}

absl::StatusOr<TaskInput> InputFromNpy(const std::string& keys, const std::string& bytes) {
  const ScratchFolder folder;
  folder.Write("data/x.npy", bytes);
  const std::string text =
      fmt::format("inputs:\n  x: {{file: data/x.npy, {}}}\ncompute: y = f64(x)\noutputs: y", keys);
  LR_ASSIGN_OR_RETURN(const Task task, LoadTask(folder.Write("t.yaml", text)));
  return task.inputs[0];
}

HostTensor NpyValues(const std::string& keys, const std::string& bytes) {
  const absl::StatusOr<TaskInput> input = InputFromNpy(keys, bytes);
  EXPECT_EQ(input.status(), absl::OkStatus());
  return input.ok() ? Decode(input->type, *input->data) : HostTensor();
}

TEST(NpyInput, EveryVersionOrderAndLayoutGivesRowMajorElements) {
  for (char version = 1; version <= 3; ++version) {
    const std::string file = Npy("'<f4'", "(2,)", NpyElements<float>({1.5, -2}), version);
    EXPECT_THAT(NpyValues("type: f32[2]", file).reals, ElementsAre(1.5, -2));
  }
  EXPECT_THAT(NpyValues("type: i32[2]", Npy("'>i2'", "(2,)", "\x01\x02\xff\xfe")).integers,
              ElementsAre(258, -2));
  const std::string columns = NpyElements<int8_t>({0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11});
  EXPECT_THAT(
      NpyValues("type: i64[2, 3, 2]", Npy("'|i1'", "(2, 3, 2)", columns, 1, "True")).integers,
      ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
  EXPECT_THAT(NpyValues("type: f32", Npy("'<f2'", "()", NpyElements<uint16_t>({0x3e00}))).reals,
              ElementsAre(1.5));
}

TEST(NpyInput, FileGivesWhatTheDeclarationLeavesOut) {
  const TaskInput input =
      InputFromNpy("", Npy("'<i8'", "(1, 2)", NpyElements<int64_t>({-100, 7}))).value();
  EXPECT_EQ(input.type.ToString(), "i64[1, 2]");
  EXPECT_EQ(input.range, (std::pair<Scalar, Scalar>(int64_t{-100}, int64_t{7})));
}

TEST(NpyInput, ExactConversionIsMade) {
  const std::string longs = Npy("'<i8'", "(2,)", NpyElements<int64_t>({INT32_MIN, INT32_MAX}));
  EXPECT_THAT(NpyValues("type: i32[2]", longs).integers, ElementsAre(INT32_MIN, INT32_MAX));
  const std::string doubles = Npy("'<f8'", "(2,)", NpyElements<double>({0.25, -INFINITY}));
  EXPECT_THAT(NpyValues("type: bf16[2]", doubles).reals, ElementsAre(0.25, -INFINITY));
}

TEST(NpyInput, BadFileGivesItsNameAndCause) {
  const std::string pair = NpyElements<float>({1, 2});
  const std::string good = Npy("'<f4'", "(2,)", pair);
  const std::tuple<const char*, std::string, const char*> cases[] = {
      {"type: f32[3]", good, "its shape is [2], but 'x' is declared as f32[3]"},
      {"type: f32", Npy("'<f8'", "(1,)", NpyElements<double>({0.1})), "0.1, is not exactly"},
      {"type: i32", Npy("'<i8'", "(1,)", NpyElements<int64_t>({1LL << 31})), "not exactly"},
      {"type: i32", Npy("'<u4'", "(1,)", NpyElements<uint32_t>({1U << 31})), "not exactly"},
      {"type: f64", Npy("'<i8'", "(1,)", NpyElements<int64_t>({(1LL << 53) + 1})), "not exactly"},
      {"type: i64", Npy("'<f4'", "(1,)", NpyElements<float>({NAN})), "not exactly"},
      {"type: bf16", Npy("'<u2'", "(1,)", "ab"), "could be values or the bits"},
      {"", good.substr(0, good.size() - 1), "needs 8 bytes of data, but it has 7"},
      {"", good + good, "it holds several arrays"},
      {"", good.substr(0, 20), "cut short within its header"},
      {"", Npy("'|O'", "(2,)", pair), "pickled Python objects"},
      {"", Npy("'<c8'", "(1,)", pair), "its type is '<c8'"},
      {"", Npy("[('a', '<f4')]", "(2,)", pair), "it holds records"},
      {"", Npy("'<f4'", "(0,)", ""), "it has no elements"},
      {"", Npy("'<f4'", "(-2,)", pair), "its shape is damaged"},
      {"", Npy("'<f4'", "(1,,2)", pair), "its shape is damaged"},
      {"", Npy("'<f4'", "(2,), 'shape': (1,)", pair), "the key 'shape' twice"},
      {"", Npy("'<f4'", "(2,), 'strides': (8,)", pair), "unknown key 'strides'"},
      {"", Npy("'<f4'", "(2,)", pair, 1, "True and False"), "'fortran_order' is damaged"},
      {"", Npy("'<f4'", "(99999999999, 99999999999)", pair), "its shape is too large"},
      {"", Npy("'<f4'", "(2,)", pair, 4), "version 4"},
      {"", "PK\x03\x04", ".npz archive"},
      {"", "1, 2, 3", "not a .npy file"}};
  for (const auto& [keys, bytes, cause] : cases) {
    EXPECT_THAT(InputFromNpy(keys, bytes).status().ToString(),
                ::testing::AllOf(HasSubstr("t.yaml:2: 'data/x.npy': "), HasSubstr(cause)));
  }
  EXPECT_THAT(InputFromNpy("range: [0, 1]", good).status().ToString(),
              HasSubstr("element 1 of 'x' is 2, which is outside its range"));
  EXPECT_EQ(InputFromNpy("range: [0, 1], special: 2", good).status(), absl::OkStatus());
}

TEST(NpyInput, DataBeyondTheLimitIsRefusedUnread) {
  const ScratchFolder folder;
  std::filesystem::resize_file(folder.Write("x.npy", Npy("'<f8'", "(200000000,)", "")),
                               1'700'000'000);
  const auto task =
      folder.Write("t.yaml", "inputs: {x: {file: x.npy}}\ncompute: y = x\noutputs: y");
  EXPECT_THAT(LoadTask(task).status().ToString(), HasSubstr("the limit is 1.5 GB"));
}

}  // namespace
}  // namespace landrace
