#include "knowledge/ranking.h"
#include "knowledge/techniques.h"
#include "knowledge/words.h"
#include "knowledge/workload.h"
#include "task/files/task_file.h"
#include "tests/knowledge/made_up_searches.h"

namespace landrace {
namespace {

using testing::HasSubstr;

double Likeness(const Task& a, const Task& b) {
  const std::vector<float> first = WorkloadVector(DescribeWorkload(a));
  const std::vector<float> second = WorkloadVector(DescribeWorkload(b));
  float distance = 0;
  for (size_t i = 0; i < first.size(); ++i)
    distance += (first[i] - second[i]) * (first[i] - second[i]);
  return WorkloadSimilarity(distance);
}

TEST(Workloads, AreDescribedByTheirStructureWhateverTheyAreCalled) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"f32[4096, 50257]", "e = exp(x - amax(x, -1)); y = e / sum(e, -1)",
       "softmax over long rows (16,384 to 65,535 elements) of f32, not aligned to 16 bytes"},
      {"bf16[8192, 4096]", "y = layer_norm(x, [4096])", "layer norm over medium rows"},
      {"f32[65536, 128]", "y = x * rsqrt(mean(x ** 2, -1))", "RMS norm over short rows"},
      {"f32[64, 256, 56, 56]", "d = x - mean(x, [0, 2, 3]); y = d * rsqrt(mean(d * d, [0, 2, 3]))",
       "batch norm"},
      {"f32[65536, 3072]", "y = sum(x, 0)", "sum down long columns"},
      {"f32[1024, 8192]", "y = argmax(x, -1)", "argmax over"},
      {"f32[4, 1048576]", "y = cumsum(x, -1)", "scan over a few very long rows"},
      {"f16[4096, 4096]", "y = x.T", "a transpose"},
      {"f32[8, 64, 112, 112]", "y = max_pool2d(x, 3, 2, 1)", "pooling"},
      {"f32[512, 512]", "y = x @ x", "matrix product"},
      {"f32[512, 16]", "y = x @ x.T", "matrix product"},
      {"f32[16, 16, 9, 9]", "y = conv2d(x, x[:, :, :3, :3])", "convolution"},
      {"f32[16, 16, 9, 9]", "y = conv_transpose2d(x, x[:, :, :3, :3], stride=2)", "convolution"},
      {"bf16[2, 4, 512, 64]", "y = scaled_dot_product_attention(x, x, x)",
       "attention over short rows (256 to 1,023 elements) of bf16"},
      {"f16[2, 512, 256]",
       "h = x.reshape(2, 512, 4, 64).transpose(1, 2); y = softmax(h @ h.mT, -1) @ h", "attention"},
      {"bf16[512, 512]", "y = (x @ x).float()",
       "matrix product over short rows (256 to 1,023 elements) of bf16"},
      {"f32[4096, 4096]", "y = gelu(x)", "elementwise work on flat tensors"}};
  for (const auto& [type, compute, words] : cases) {
    const proto::WorkloadFacts facts = DescribeWorkload(OneLineTask(type, compute, "transpose"));
    EXPECT_THAT(SituationText(SituationOf(facts)), testing::StartsWith(words));
    EXPECT_EQ(WorkloadId(facts),
              WorkloadId(DescribeWorkload(OneLineTask(type, compute, "softmax"))));
  }
}

TEST(Workloads, KeepAttentionAndTf32ApartFromAPlainProduct) {
  const Task product = OneLineTask("f32[8, 512, 128]", "y = x @ x.mT");
  const Task rounded = OneLineTask("f32[8, 512, 128]", "y = matmul(x, x.mT, allow_tf32=True)");
  const double resized = Likeness(product, OneLineTask("f32[8, 1024, 256]", "y = x @ x.mT"));
  EXPECT_GT(resized, Likeness(product, rounded) + 0.2);
  EXPECT_LT(Likeness(product, OneLineTask("f32[8, 512, 128]", "y = softmax(x @ x.mT, -1) @ x")),
            0.2);
  EXPECT_THAT(SituationText(DescribeWorkload(rounded)), HasSubstr("of f32, with TF32 allowed"));
}

TEST(Workloads, AreNotDescribedByAStageThatOnlyPicksFromALargeTensor) {
  const proto::WorkloadFacts loss =
      DescribeWorkload(LoadTask("configs/tasks/cross_entropy.yaml").value());
  EXPECT_EQ(loss.operation(), "cross entropy");
  EXPECT_EQ(loss.rows(), 8192);
  EXPECT_EQ(loss.row_length(), 50257);
  EXPECT_EQ(DescribeWorkload(OneLineTask("f32[4096, 9000]", "y = sum(amax(x, -1) * x[:, :1], 0)"))
                .row_length(),
            9000);
}

TEST(QueryTexts, GiveTheirSizes) {
  const std::vector<std::pair<std::string, std::array<int64_t, 3>>> cases = {
      {"softmax over 400000 columns", {0, 400000, 0}},
      {"vocabulary of 50,257", {0, 0, 50257}},
      {"64 rows of 128k elements", {64, 0, 131072}},
      {"layer norm on f16[128,768]", {128, 768, 0}},
      {"a 4096x1024 transpose", {4096, 1024, 0}},
      {"batch size 32, 2^20 classes", {32, 1 << 20, 0}},
      {"cumsum of 1.5 million", {0, 0, 1500000}},
      {"128-bit loads, 256 threads, 3x3 conv2d on an H100, 20% over axis 0", {0, 0, 0}}};
  for (const auto& [text, expected] : cases) {
    const QuerySizes sizes = ReadQuerySizes(text);
    EXPECT_THAT(expected, testing::ElementsAre(sizes.rows, sizes.columns, sizes.length)) << text;
  }
}

TEST(QueryTexts, NameAReductionByReduceOnlyWhereThatIsTheOperator) {
  for (const char* text : {"reduce over rows", "warp reduce", "reduce long rows", "reduce"}) {
    EXPECT_THAT(TermsOf(text), testing::Contains("reduction")) << text;
  }
  for (const char* text : {"reduce register spills", "reducing the number of launches",
                           "how to reduce softmax latency", "reduce memory traffic"}) {
    EXPECT_THAT(TermsOf(text), testing::Not(testing::Contains("reduction"))) << text;
  }
}

TEST(Techniques, ReadAsAKernelEngineerWouldSayThem) {
  proto::StageSchedule halves;
  halves.set_element_bytes(2);
  EXPECT_THAT(GeneTechnique(halves, "vector", "8", "1").words(), testing::StartsWith("use scalar"));
  EXPECT_THAT(GeneTechnique(halves, "vector", "8", "4").words(), testing::StartsWith("narrow"));
  EXPECT_THAT(GeneTechnique(halves, "vector", "1", "8").words(), testing::StartsWith("vectorise"));
  proto::Technique stored = GeneTechnique({}, "boundary", "store", "fuse");
  stored.set_words("as an earlier version put it");
  EXPECT_THAT(WordsOf(stored, {}), testing::StartsWith("kernel fusion"));
  EXPECT_THAT(WordsOf(GeneTechnique({}, "residency", "memory", "shared"),
                      DescribeWorkload(OneLineTask("f32[4096, 4096]", "y = softmax(x, 0)"))),
              testing::StartsWith("keep the column in shared memory"));
  EXPECT_THAT(WordsOf(GeneTechnique({}, "direction", "across", "along"), {}),
              testing::StartsWith("coalesce"));
  proto::StageSchedule row = halves;
  row.set_row_length(1024);
  row.set_loaded_bytes(2);
  EXPECT_EQ(
      GeneTechnique(row, "lanes", "16", "32").words(),
      "give each thread about 64 bytes of the row, rather than using fewer threads for the row");
}

TEST(QueryTexts, PreferTheOrdinaryCaseUnlessTheyAskForAnother) {
  const auto coverage = [](const std::string& asked, const std::string& text) {
    const WordQuery query(asked);
    const std::vector<std::string> terms = TermsOf(text);
    uint64_t mask = 0;
    for (size_t bit = 0; bit < query.terms().size(); ++bit) {
      mask |= static_cast<uint64_t>(std::count(terms.begin(), terms.end(), query.terms()[bit]))
              << bit;
    }
    return query.Coverage(mask);
  };
  EXPECT_EQ(coverage("softmax", "softmax over rows"), 1);
  EXPECT_LT(coverage("softmax", "softmax over rows, not aligned"), 1);
  EXPECT_LT(coverage("softmax", "softmax down columns"), 1);
  EXPECT_EQ(coverage("unaligned softmax", "softmax over rows, not aligned"), 1);
}

TEST(Workloads, AreNearestToThoseThatWantTheSameKindOfKernel) {
  double last = 1;
  for (const Task& other :
       {LongSoftmax(40000), OneLineTask("f32[4096, 32768]", "y = layer_norm(x, [32768])"),
        LongSoftmax(2048), OneLineTask("f32[32768, 4096]", "y = softmax(x, 0)"),
        OneLineTask("f32[4096, 32768]", "y = x.T")}) {
    const double likeness = Likeness(LongSoftmax(), other);
    EXPECT_LT(likeness, std::exchange(last, likeness));
  }
}

class Queries : public KnowledgeTest {
 protected:
  Queries() {
    proto::Device other = FakeHopper();
    other.set_name("Other V9");
    MadeUpSearch(LongSoftmax()).Run(60).Teach(folder_, "long");
    MadeUpSearch(OneLineTask("f32[8, 64, 112, 112]", "y = max_pool2d(x, 3, 2, 1)"))
        .Run(3)
        .Teach(folder_, "pool");
    MadeUpSearch(LongSoftmax(256)).Run(15).Teach(folder_, "short");
    MadeUpSearch(OneLineTask("bf16[8192, 4096]", "y = layer_norm(x, [4096])"), {}, other)
        .Run(15)
        .Teach(folder_, "norm");
    MadeUpSearch(OneLineTask("f16[4096, 4096]", "y = x.T", "softmax"))
        .Run(8)
        .Teach(folder_, "turn");
  }
};

TEST_F(Queries, ByTextUnderstandTheFieldsWords) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"softmax over long rows", "softmax over long rows"},
      {"How do I speed up Softmax on a huge vocabulary?", "softmax over long rows"},
      {"softmax, short rows", "softmax over short rows"},
      {"softmax over 400000 columns", "softmax over long rows"},
      {"softmax over 300 columns", "softmax over short rows"},
      {"softmax of a [8192, 200] matrix", "softmax over short rows"},
      {"reduce latency", "bound by latency"},
      {"LayerNorm", "layer norm"},
      {"bfloat16 normalization", "layer norm"},
      {"rmsnorm in bf16", "layer norm"},
      {"NCHW to NHWC permute", "transpose"}};
  for (const auto& [text, when] : cases) {
    const proto::QueryReply reply = Ask(text);
    ASSERT_GT(reply.insights_size(), 0) << text;
    EXPECT_THAT(reply.insights(0).when(), HasSubstr(when)) << text;
  }
  const proto::QueryReply softmax = Ask("softmax");
  for (const proto::Finding& finding : softmax.insights()) {
    EXPECT_THAT(finding.when(), testing::Not(HasSubstr("transpose")));
  }
  for (const char* text : {"banana bread recipe", "how to bake a long baguette",
                           "matmul over long rows", "'; drop table insights", "swimming pool",
                           "mean girls", "register to vote", "a long walk"}) {
    EXPECT_EQ(Ask(text).insights_size(), 0) << text;
  }
}

TEST_F(Queries, GiveATechniqueWithItsMeasuredGainItsEvidenceAndAnExample) {
  const proto::Finding finding =
      Ask("streaming stores for softmax over long rows").insights().at(0);
  EXPECT_EQ(finding.technique(),
            "mark stores as streaming, to spare the cache, rather than ordinary stores");
  EXPECT_NEAR(finding.gain(), 1.1, 1e-3);
  EXPECT_LT(finding.low(), 1.1);
  EXPECT_GT(finding.high(), 1.1);
  EXPECT_GE(finding.attempts(), 1);
  EXPECT_THAT(finding.devices(), testing::ElementsAre(FakeHopper().name()));
  EXPECT_THAT(finding.example().before(), testing::Not(HasSubstr("streaming stores")));
  EXPECT_THAT(finding.example().after(), HasSubstr("streaming stores"));
  EXPECT_EQ(finding.origins(0).run(), "long");
}

TEST_F(Queries, ByTaskKeepToEachFilter) {
  proto::QueryRequest base;
  *base.mutable_workload() =
      DescribeWorkload(OneLineTask("f32[512, 20000]", "y = log_softmax(x, -1)"));
  EXPECT_THAT(Ask(base).insights().at(0).when(), HasSubstr("softmax over long rows"));
  const auto each = [&](const auto& change, const auto& holds) {
    proto::QueryRequest request = base;
    change(request);
    const proto::QueryReply reply = Ask(request);
    EXPECT_GT(reply.insights_size(), 0) << request.DebugString();
    for (const proto::Finding& finding : reply.insights())
      EXPECT_TRUE(holds(finding)) << finding.DebugString();
  };
  each([](auto&) {}, [](auto& one) { return one.gain() > 1; });
  each([](auto& q) { q.set_pitfalls(true); },
       [](auto& one) { return one.gain() < 1 && one.example().speedup() < one.gain() + 1e-3; });
  each([](auto& q) { q.set_device("v9"); }, [](auto& one) { return one.devices(0) == "Other V9"; });
  each([](auto& q) { q.set_dtype("bf16"); }, [](auto& one) { return one.dtype() == "bf16"; });
  each([](auto& q) { q.set_bottleneck(proto::BOTTLENECK_LATENCY); },
       [](auto& one) { return one.when().ends_with("bound by latency"); });
  base.set_top(2);
  EXPECT_EQ(Ask(base).insights_size(), 2);
  base.set_device("H100");
  EXPECT_EQ(Ask(base).insights_size(), 0);
  base.clear_device();
  *base.mutable_workload() = DescribeWorkload(OneLineTask("f32[512, 512]", "y = x @ x"));
  EXPECT_EQ(Ask(base).insights_size(), 0);
}

TEST(Ranking, ListsEachTechniqueOnceAndItsAlternativesAfterOtherSubjects) {
  // Score, id, technique and subject.
  const std::vector<RankedInsight> scored = {{0.9, 1, 0, 0}, {1.0, 2, 0, 0},  {0.8, 3, 1, 0},
                                             {0.3, 4, 2, 1}, {0.05, 5, 3, 2}, {0, 6, 4, 3}};
  const std::vector<uint64_t> order = {2, 4, 3, 5};
  for (int count = 1; count <= 6; ++count) {
    std::vector<uint64_t> ids;
    for (const RankedInsight& insight : BestInsights(scored, count)) ids.push_back(insight.id);
    EXPECT_THAT(ids, testing::ElementsAreArray(order.data(), std::min(count, 4)));
  }
}

TEST(Tallies, NarrowTheirIntervalWithMoreAttempts) {
  const auto alternating = [](int64_t count) {  // Gains of 0.1 and 0.3.
    const auto n = static_cast<double>(count);
    return Tally{count, 0, count, 0.2 * n, 0.05 * n};
  };
  EXPECT_NEAR(alternating(400).Spread(), 0.1, 1e-3);
  EXPECT_NEAR(alternating(400).Margin(), 1.966 * 0.1 / 20, 1e-4);
  EXPECT_GT(alternating(2).Margin(), 0.2);
}

}  // namespace
}  // namespace landrace
