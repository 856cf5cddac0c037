#include <cmath>
#include <numeric>
#include <set>

#include "tests/workers/forwarding_device.h"
#include "tests/workers/on_each_target.h"
#include "workers/cuda/compiler.h"
#include "workers/oracle/checker.h"
#include "workers/oracle/sensitivity.h"
#include "workers/targets/targets.h"

namespace landrace {
namespace {

// Passes a device off as a GPU, so that a CPU runs the oracle as it is laid out for one.
class FakeGpu : public ForwardingDevice {
 public:
  explicit FakeGpu(Device& real) : ForwardingDevice(real), info_(real.info()) {
    info_.set_is_cpu(false);
  }
  const proto::Device& info() const override { return info_; }

 private:
  proto::Device info_;
};

// Outputs are f64 wherever they can be, which holds the oracle to the tightest class.
Task FunctionsTask() {
  return TaskOf(
      "x: 'f64[3, 50]', w: {type: 'f64[50]', special: -.inf}, s: {type: f32, value: 0.3}",
      "u = x / (1 + abs(x)); y = stack([exp(u), expm1(u), log(x), log1p(u), sqrt(x), rsqrt(x), "
      "sin(u),"
      " cos(u), tan(u), asin(u), acos(u), atan(x), sinh(u), cosh(u), tanh(x), erf(x), erfc(u), "
      "floor(x),"
      " ceil(x), trunc(x), round(x), x / w, pow(abs(u), u), atan2(x, w), fmod(x, w), -x * s - w,"
      " minimum(log(x), w), maximum(w, log(x)), where(x < w, x, w), where(x <= w, x, w), "
      "f64(f32(x)),"
      " f64(f16(x)), f64(bf16(x)), f64(f16(x * 1e-3)), f64(f16(x * 70))], 0)");
}

Task IntegersTask() {
  return TaskOf(
      "a: 'i32[90]', b: 'i32[90]', c: 'i64[90]', m: 'bool[90]', h: 'f16[90]', g: 'bf16[90]', "
      "n: {type: i32, value: 5}",
      "y = stack([a + b, a - n, a * b, -a, abs(a), a // b, a % b, a << b, a >> b, a & b, a | b, a "
      "^ b,"
      " ~a, minimum(a, b), maximum(a, b), i32(c), i32(h), i32(g / 0), i32(a == b), i32(a != b)], "
      "0);"
      " z = stack([c * c, c << c, c // i64(b), i64(f32(c)), i64(g * 2 ** 60), cumsum(c, 0) + "
      "arange(90)], 0);"
      " t = (~m | (a < b)) ^ (h > g); first = argmax(a, 0); total = sum(a, 0)",
      "outputs: [y, z, t, first, total]");
}

Task FoldsTask() {
  return TaskOf(
      "long: 'f64[2, 40001]', short: 'f64[3001, 5]', cube: 'f64[7, 301, 3]'",
      "y = softmax(long, -1); rows = sum(short * short, -1); columns = amin(short, 0);"
      " outer = sum(abs(cube), [0, 2]); first = argmax(long, 1); nan = argmin(sqrt(cube), 1);"
      " along = cumsum(abs(long), 1); down = cummax(cube, 1); product = prod(short, 1)",
      "outputs: [y, rows, columns, outer, first, nan, along, down, product]");
}

Task ViewsTask() {
  return TaskOf(
      "x: 'f64[2, 3, 9, 8]', w: {type: 'f64[4, 3, 3, 3]', range: [0, 1]}, table: 'f64[11, 9]', "
      "ids: {type: 'i64[6]', range: [0, 10], special: -100}",
      "y = max_pool2d(x, 3, 2, 1); z = conv2d(abs(x), w, padding=1); e = embedding(ids, table);"
      " p = sqrt(abs(table)) @ abs(flip(table, [1]).T); q = cat([table[1:, ::2], table[:-1, :3]], "
      "1)",
      "outputs: [y, z, e, p, q]");
}

// Each has just enough terms for tiles, and sizes that no tile divides.
Task ProductsTask() {
  return TaskOf(
      "a: 'f64[37, 1301]', b: 'f64[1301, 23]', x: 'f64[3, 6, 31, 33]', w: 'f64[14, 3, 3, 3]', "
      "t: 'f64[6, 5, 3, 3]', d: 'f64[6, 1, 9, 9]', q: 'f64[2, 131, 33]', "
      "ids: {type: 'i64[37]', range: [0, 36]}",
      "split = abs(a) @ abs(b); gathered = embedding(ids, abs(a)) @ abs(b);"
      " grouped = conv2d(abs(x), abs(w), padding=1, groups=2);"
      " transposed = conv_transpose2d(abs(x), abs(t), stride=2, padding=1);"
      " depthwise = conv2d(abs(x), abs(d), padding=4, groups=6);"
      " attended = sqrt(abs(q) @ transpose(abs(q), 1, 2)) @ abs(q);"
      " repeated = expand(abs(a[:1]), [37, 1301]) @ abs(b)",
      "outputs: [split, gathered, grouped, transposed, depthwise, attended, repeated]");
}

// Whole numbers keep every sum exact in f32, so that the interpreter's are the only right ones.
Task BlocksTask() {
  return TaskOf(
      "a: 'i32[61, 171]', b: 'i32[171, 120]', x: 'i32[2, 5, 21, 23]', w: 'i32[27, 5, 3, 3]', "
      "t: 'i32[5, 40, 3, 3]', q: 'i32[3, 250, 47]', k: 'i32[3, 30, 47]', long: 'i32[50, 1301]'",
      "product = f32(a) @ f32(b); padded = conv2d(f32(x), f32(w), padding=1);"
      " transposed = conv_transpose2d(f32(x), f32(t), stride=2, padding=1);"
      " wide = f32(k) @ transpose(f32(q), 1, 2); split = f32(long % 16) @ f32(long).T",
      "outputs: [product, padded, transposed, wide, split]\ntolerance: {l2: 1e-12, element: "
      "1e-12}");
}

class OracleTest : public OnEachTarget {
 protected:
  absl::Status Load(const Task& task, bool as_gpu = false) {
    checker_.reset();
    if (real_ == nullptr) real_ = Must(OpenDevice(GetParam()));
    if (!kernels_) {
      device_ = as_gpu ? &fake_.emplace(*real_) : real_.get();
      const proto::Device& info = device_->info();
      kernels_ = Must(OwnKernels::Load(*device_, Must(CompileOwn(OwnKernelsPlan(info), info))));
    }
    const OwnCompiler compile = [&](const proto::LaunchPlan& plan) {
      return CompileOwn(plan, device_->info());
    };
    const proto::Binary oracle = Must(compile(OraclePlan(task, device_->info(), false)));
    LR_ASSIGN_OR_RETURN(checker_, Checker::Create(task, *kernels_, {oracle, compile}));
    return absl::OkStatus();
  }

  std::vector<HostTensor> Inputs(std::string_view family, uint64_t seed = 1) {
    const Task& task = checker_->task();
    for (const InputFamily& known : FamiliesFor(task)) {
      if (known.name == family) made_ = checker_->MakeInputs({known, seed, true, true});
    }
    EXPECT_EQ(std::exchange(made_, absl::NotFoundError("no such family")), absl::OkStatus());
    std::vector<HostTensor> inputs;
    for (size_t k = 0; k < task.inputs.size(); ++k) {
      const TaskInput& input = task.inputs[k];
      inputs.push_back(Decode(
          input.type, input.value ? ScalarBytes(input.type.dtype, checker_->workspace().scalar(k))
                                  : Must(device_->Read(checker_->workspace().input(k)))));
    }
    return inputs;
  }

  OutputJudgement Judge(size_t output, const HostTensor& tensor) {
    EXPECT_EQ(device_->Write(checker_->workspace().output(output), Encode(tensor)),
              absl::OkStatus());
    return Must(checker_->Judge(output));
  }

  // With no widening: the oracle and the interpreter differ by rounding alone.
  void ExpectAgreement(const Task& task, bool as_gpu = false) {
    ASSERT_OK(Load(task, as_gpu));
    for (const InputFamily& family : FamiliesFor(task)) {
      const std::vector<HostTensor> outputs = Interpret(task, Inputs(family.name));
      for (size_t k = 0; k < outputs.size(); ++k) {
        const OutputJudgement judgement = Judge(k, outputs[k]);
        EXPECT_EQ(judgement.remark, "");
      }
    }
  }

  std::unique_ptr<Device> real_;
  std::optional<FakeGpu> fake_;
  Device* device_ = nullptr;
  std::optional<OwnKernels> kernels_;
  std::unique_ptr<Checker> checker_;
  absl::Status made_ = absl::NotFoundError("no such family");
};
INSTANTIATE_ON_EACH_TARGET(OracleTest);

TEST_P(OracleTest, AgreesWithTheInterpreterOnFunctions) { ExpectAgreement(FunctionsTask()); }
TEST_P(OracleTest, AgreesWithTheInterpreterOnIntegers) { ExpectAgreement(IntegersTask()); }
TEST_P(OracleTest, AgreesWithTheInterpreterOnViews) { ExpectAgreement(ViewsTask()); }
TEST_P(OracleTest, AgreesWithTheInterpreterOnFolds) { ExpectAgreement(FoldsTask()); }

TEST_P(OracleTest, AgreesWithTheInterpreterOnProductsInTiles) {
  const Task task = ProductsTask();
  for (const OracleStage& stage : OracleLayout(task).stages) {
    const bool product = stage.output < 0 && task.graph[stage.node].as<Contract>() != nullptr;
    EXPECT_EQ(stage.tile.has_value(), product) << task.graph[stage.node].name;
  }
  ASSERT_OK(Load(task, /*as_gpu=*/true));
  std::vector<HostTensor> outputs = Interpret(task, Inputs("signed"));
  for (size_t k = 0; k < outputs.size(); ++k) {
    EXPECT_EQ(Judge(k, outputs[k]).remark, "");
    outputs[k].reals.back() *= 1.0001;
    EXPECT_THAT(Judge(k, outputs[k]).remark, testing::HasSubstr("1 element of"));
  }
}

TEST_P(OracleTest, APlainEvaluationLosesTheSameInTilesAsWithout) {
  const Task task = TaskOf("a: 'f32[37, 1301]', b: 'f32[1301, 23]'",
                           "y = a @ b; z = sum(a[:, :, None] * b, 1)", "outputs: [y, z]");
  ASSERT_OK(Load(task));
  Inputs("offset");
  Truth& truth = *Must(checker_->EvaluatedTruth());
  for (size_t k = 1; k < truth.variants(); ++k) {
    const std::vector<Errors> errors = Must(truth.MeasureVariant(k));
    EXPECT_GT(errors[0].error_norm, 0);
    EXPECT_EQ(errors[0].error_norm, errors[1].error_norm) << k;
  }
}

TEST_P(OracleTest, AgreesWithTheInterpreterOnProductsInBlocksOfEachShape) {
  const Task task = BlocksTask();
  std::multiset<int> shapes;
  for (const OracleStage& stage : OracleLayout(task, /*on_gpu=*/true).stages) {
    if (stage.block) shapes.insert(stage.block->warps_down);
  }
  EXPECT_EQ(shapes.size(), task.outputs.size());
  EXPECT_THAT(shapes, testing::IsSupersetOf({1, 2, 4, 8}));
  ASSERT_OK(Load(task, /*as_gpu=*/true));
  std::vector<HostTensor> outputs = Interpret(task, Inputs("signed"));
  for (size_t k = 0; k < outputs.size(); ++k) {
    EXPECT_EQ(Judge(k, outputs[k]).errors.error_norm, 0) << k;
    outputs[k].reals.back() += 1;
    EXPECT_THAT(Judge(k, outputs[k]).remark, testing::HasSubstr("1 element of"));
  }
}

TEST_P(OracleTest, APlainEvaluationInBlocksLosesTheSameButForItsJitter) {
  const Task task = TaskOf("a: 'f32[50, 701]', b: 'f32[701, 60]'",
                           "y = a @ b; z = sum(a[:, :, None] * b, 1)", "outputs: [y, z]");
  ASSERT_TRUE(OracleLayout(task, /*on_gpu=*/true).stages[0].block);
  ASSERT_OK(Load(task, /*as_gpu=*/true));
  // What was kept of other inputs, or of other variants, must not be used.
  for (const char* family : {"signed", "offset"}) {
    Inputs(family);
    Truth& truth = *Must(checker_->EvaluatedTruth());
    for (const int accumulators : {1, 1, 3, 1}) {
      const auto errors =
          Must(truth.Measure({.arithmetic = {.narrow = 1}, .accumulators = accumulators}));
      EXPECT_GT(errors[0].error_norm, 0);
      EXPECT_EQ(errors[0].error_norm, errors[1].error_norm) << accumulators;
    }
  }
  Truth& truth = *Must(checker_->EvaluatedTruth());
  std::set<double> norms;
  for (size_t k = 1; k < truth.variants(); ++k) {
    const std::vector<Errors> errors = Must(truth.MeasureVariant(k));
    EXPECT_NEAR(errors[0].error_norm / errors[1].error_norm, 1, 0.1) << k;
    norms.insert(errors[0].error_norm);
  }
  EXPECT_EQ(norms.size(), truth.variants() - 1);
  EXPECT_LT(Must(truth.Measure({.arithmetic = {.push = 1}}))[0].l2(), 1e-7);
}

TEST_P(OracleTest, BoundsWidenForTheInputsInHandWhicheverCameBefore) {
  const Task task = TaskOf("x: 'f32[4, 500]', shift: {type: f32, value: 1}",
                           "y = x * shift - mean(x * shift, -1, keepdim=True)");
  const auto remark = [&](const char* family, uint64_t seed) {
    HostTensor output = Interpret(task, Inputs(family, seed))[0];
    for (double& value : output.reals) value *= 1 + 2e-5;
    return Judge(0, output).remark;
  };
  ASSERT_OK(Load(task));
  const std::string alone = remark("offset", 2);
  EXPECT_THAT(alone, testing::HasSubstr("bounds widened"));
  ASSERT_OK(Load(task));
  EXPECT_NE(remark("offset", 1), alone);
  EXPECT_EQ(remark("offset", 2), alone);
  EXPECT_THAT(remark("signed", 2), testing::HasSubstr("above the bound 1e-05"));
  EXPECT_EQ(remark("offset", 2), alone);
}

TEST_P(OracleTest, AgreesOnFoldsAndFindsTheFirstWrongElementInAGpusLayout) {
  ExpectAgreement(FoldsTask(), /*as_gpu=*/true);
  std::vector<HostTensor> outputs = Interpret(FoldsTask(), Inputs("signed"));
  for (int position : {80001, 41999, 50000}) outputs[0].reals[position] += 1;
  EXPECT_THAT(Judge(0, outputs[0]).remark,
              testing::AllOf(testing::StartsWith("y[1, 1998] is 1.0"),
                             testing::HasSubstr("first of 3 wrong elements in 80002"),
                             testing::HasSubstr("family \"signed\"")));
}

TEST_P(OracleTest, KindsMustMatchAndNoElementIsExcused) {
  const Task task = TaskOf("x: 'f16[400]'", "y = x * 400");
  ASSERT_OK(Load(task));
  const HostTensor right = Interpret(task, Inputs("large"))[0];
  EXPECT_EQ(Judge(0, right).remark, "");
  const auto find = [&](double low, double high) {
    return std::find_if(right.reals.begin(), right.reals.end(),
                        [&](double v) { return v > low && v < high; }) -
           right.reals.begin();
  };
  const int64_t finite = find(2e4, 6e4);
  const int64_t overflowing = find(7e4, 1e9);
  ASSERT_LT(std::max(finite, overflowing), 400);
  for (const auto& [position, value] :
       std::vector<std::pair<int64_t, double>>{{finite, NAN},
                                               {finite, INFINITY},
                                               {finite, right.reals[finite] * 1.05},
                                               {overflowing, 65504},
                                               {overflowing, -INFINITY},
                                               {overflowing, NAN}}) {
    HostTensor wrong = right;
    wrong.reals[position] = value;
    EXPECT_EQ(Judge(0, wrong).outcome, OutputJudgement::Outcome::kWrong) << value;
  }
}

TEST_P(OracleTest, AnArgReductionMayPickANearTieButNotALaterExactOne) {
  const Task task = TaskOf("x: 'f32[4]'", "y = argmax(x * 3, 0)");
  ASSERT_OK(Load(task));
  ASSERT_OK(device_->Write(checker_->workspace().input(0),
                           Encode({task.inputs[0].type, {0.99, 1, 0.9999999, 1}})));
  ASSERT_OK(checker_->AdoptInputs("made by hand"));
  for (const int64_t choice : {-1, 0, 1, 2, 3, 4}) {
    EXPECT_EQ(Judge(0, {task.outputs[0].type, {}, {choice}}).outcome,
              choice == 1 || choice == 2 ? OutputJudgement::Outcome::kPass
                                         : OutputJudgement::Outcome::kWrong)
        << choice;
  }
}

TEST_P(OracleTest, InputsKeepToTheirRangesSharesAndSeeds) {
  const Task task = TaskOf(
      "x: 'f32[500, 9]', p: {type: 'bf16[500]', range: [0.1, 0.3]}, "
      "labels: {type: 'i32[500]', range: [0, 8], special: -100}, eps: {type: f32, value: 1e-5}",
      "y = p * eps + f32(labels) + x[:, 0]");
  ASSERT_OK(Load(task));
  std::set<double> scalars;
  for (const InputFamily& family : FamiliesFor(task)) {
    const std::vector<HostTensor> inputs = Inputs(family.name);
    const std::vector<int64_t>& labels = inputs[2].integers;
    EXPECT_THAT(inputs[1].reals, testing::Each(testing::AllOf(testing::Ge(0.1), testing::Le(0.3))));
    EXPECT_THAT(labels, testing::Each(
                            testing::AnyOf(-100, testing::AllOf(testing::Ge(0), testing::Le(8)))));
    EXPECT_NEAR(std::count(labels.begin(), labels.end(), -100), 500 * family.special_share, 35);
    scalars.insert(inputs[3].reals[0]);
  }
  EXPECT_EQ(scalars.size(), FamiliesFor(task).size());

  const std::vector<double> x = Inputs("signed")[0].reals;
  EXPECT_NEAR(std::accumulate(x.begin(), x.end(), 0.0) / 4500, 0, 0.06);
  EXPECT_NEAR(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / 4500, 1, 0.08);
  EXPECT_EQ(Inputs("signed")[0].reals, x);
  EXPECT_NE(Inputs("signed", 2)[0].reals, x);
  const std::vector<HostTensor> peaked = Inputs("peak at the label");
  for (int row = 0; row < 500; ++row)
    EXPECT_GT(peaked[0].reals[row * 9 + peaked[2].integers[row]], 0.5);
}

TEST_P(OracleTest, ATaskThatDoesNotFitSaysWhatItNeedsAndWhatThereIs) {
  const absl::Status status = Load(TaskOf("x: 'f32[500000, 1000000]'", "y = x + 1"));
  EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
  EXPECT_THAT(MessageOf(status),
              testing::ContainsRegex("4000.00 GB of tensors.* has [0-9.]+ .B free"));
}

TEST_P(OracleTest, ARangeWhoseTopCannotBeCheckedIsRefusedAtItsFirstSize) {
  // For each n, the tensors take 2 KiB and the oracle over 512 KiB.
  const auto load = [&](int64_t oracle_bytes) {
    return Load(TaskOf("x: 'f32[n, 256]'", "y = amax(cumsum(x[:, :, None] * x[:, None], -1), -1)",
                       fmt::format("outputs: [y]\ndims: {{n: {{range: [1, {}], tune_at: 1}}}}",
                                   oracle_bytes >> 19)));
  };
  const proto::Device& device = *TestDevice(GetParam());
  EXPECT_EQ(load(device.max_allocation_bytes() / 16), absl::OkStatus());
  for (const int64_t bytes : {device.memory_bytes(), device.max_allocation_bytes()}) {
    EXPECT_THAT(MessageOf(load(bytes)),
                testing::ContainsRegex("where its winner is checked, it needs [0-9.]+ .B .* has "
                                       "[0-9.]+ .B .*lower the range"));
  }
}

TEST_P(OracleTest, ReachesElementsBeyondTwoToTheThirtyTwo) {
  const proto::Device& device = *TestDevice(GetParam());
  if (device.is_cpu() || device.max_allocation_bytes() < 30e9) GTEST_SKIP() << "needs a large GPU";
  ASSERT_OK(Load(TaskOf("x: 'bf16[4400000000]'", "y = argmax(x, 0)")));
  ASSERT_OK(checker_->MakeInputs({{.name = "spike", .pattern = Pattern::kSpike}, 1}));
  EXPECT_EQ(Must(Must(checker_->EvaluatedTruth())->oracle().Expected(0, 0)),
            Scalar(int64_t{4399999999}));
}

TEST(OracleSourceTest, CompilesWithNvrtc) {
  if (!FindNvrtc(nullptr).ok()) GTEST_SKIP() << "no NVRTC";
  ASSERT_OK(CompileForCuda(OwnKernelsPlan(FakeHopper()), 90));
  const Task steps = TaskOf("x: 'f32[128, 128]'", "y = argmax(floor(x @ x) * (x * 3 > 1), 1)",
                            "outputs: [y]\nprecision: tf32");
  ASSERT_OK(CompileForCuda(OraclePlan(steps, FakeHopper(), true), 90));
  ASSERT_OK(CompileForCuda(
      OraclePlan(TaskOf("x: 'f16[64]'", "y = x * 0.3 / 3"), FakeHopper(), true), 90));
  for (const Task& task :
       {FunctionsTask(), IntegersTask(), FoldsTask(), ViewsTask(), ProductsTask(), BlocksTask()}) {
    ASSERT_OK(CompileForCuda(OraclePlan(task, FakeHopper(), false), 90));
  }
}

TEST(InputFamiliesTest, NanAndInfinityGoOnlyWhereTheTaskTestsForThem) {
  const auto odd_families = [](const std::string& compute) {
    std::string names;
    const Task task = TaskOf("x: 'f32[8, 8]', labels: 'i64[8]'", compute);
    for (const InputFamily& family : FamiliesFor(task)) {
      if (family.pattern >= Pattern::kNans) names += fmt::format("{};", family.name);
    }
    return names;
  };
  EXPECT_EQ(odd_families("y = nan_to_num(x * 2)"), "NaNs;infinities;");
  EXPECT_EQ(odd_families("y = isfinite(x)"), "NaNs;infinities;");
  EXPECT_EQ(odd_families("y = isinf(x)"), "infinities;");
  EXPECT_EQ(odd_families("y = nan_to_num(softmax(x, 1))"), "NaNs;");
  EXPECT_EQ(odd_families("y = relu(x)"), "");
  EXPECT_EQ(odd_families("y = logsumexp(x, 1)"), "");
  EXPECT_EQ(odd_families("y = cummax(x, 1).indices"), "");
  EXPECT_EQ(odd_families("y = cross_entropy(x, labels, label_smoothing=0.1)"), "");
}

TEST(SensitivityTest, EveryConstantButARowsCountMayBeRoundedToTheOutputsType) {
  const Task task = TaskOf("a: 'bf16[64, 3000]', b: 'bf16[3000, 4096]'",
                           "y = layer_norm(a * 0.3, [3000], eps=0.5) @ b");
  const Sensitivity sensitivity(task);
  std::map<double, bool> halved;
  for (NodeId id = 0; id < std::ssize(task.graph); ++id) {
    if (const auto* constant = task.graph[id].as<Constant>())
      halved[ScalarAs<double>(constant->value)] = sensitivity.may_be_halved(id);
  }
  EXPECT_EQ(halved, (std::map<double, bool>{{0.3, true}, {0.5, true}, {3000, false}}));
}

TEST(MismatchTest, AHintNamesWrongElementsThatEndEachRowOrFormOneStretch) {
  const auto describe = [](int64_t wrong, int64_t first, int64_t last) {
    const Errors errors{.wrong = wrong, .first_wrong = first, .last_wrong = last};
    return DescribeMismatch(
        {.name = "y", .type = {DType::kI32, {4, 10}}},
        {.errors = errors, .position = first, .actual = int64_t{1}, .expected = int64_t{2}},
        "these");
  };
  EXPECT_EQ(describe(8, 8, 39),
            "y[0, 8] is 1, expected 2; it is the first of 8 wrong elements in 40, on these; only "
            "the tail of each row is wrong, its last 2");
  EXPECT_THAT(describe(10, 10, 19), testing::EndsWith("only one stretch is wrong, up to y[1, 9]"));
  EXPECT_THAT(describe(9, 8, 39), testing::EndsWith("on these"));
}

TEST(OracleSourceTest, AChainOfStencilsIsStoredBeforeItsCostMultiplies) {
  std::string compute = "y = x";
  for (int k = 0; k < 30; ++k) compute += "; y = y[:-2] + y[1:-1] + y[2:]";
  EXPECT_GE(OracleLayout(TaskOf("x: 'f32[100]'", compute)).stored.size(), 5);
  EXPECT_LT(OracleLayout(TaskOf("x: 'f32[4096, 393216]'", "y = softmax(x, -1)")).cells, 30000);
}

}  // namespace
}  // namespace landrace
