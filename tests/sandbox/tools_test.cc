#include "tests/sandbox/sandbox_testing.h"
#include "tests/workers/on_each_target.h"
#include "workers/tools/counters.h"
#include "workers/tools/nsight_compute.h"
#include "workers/tools/sanitizer.h"
#include "workers/tools/sanitizer_report.h"

namespace landrace {
namespace {

using testing::HasSubstr;

// In the words of CUDA 13.0's compute-sanitizer on an H100.
constexpr const char* kStrayRead = R"(========= COMPUTE-SANITIZER
========= Invalid __global__ read of size 4 bytes
=========     at oob+0xa0 in probe.cu:6
=========     by thread (255,0,0) in block (65535,0,0)
=========     Access to 0x7f8b52000000 is out of bounds
=========     and is 1 bytes after the nearest allocation at 0x7f8b4e000000 of size 67,108,864 bytes
========= 
========= ERROR SUMMARY: 2 errors
========= ERROR SUMMARY: 1 errors were not printed. Use --print-limit option to adjust the number of printed errors
)";
constexpr const char* kBlockRace = R"(========= COMPUTE-SANITIZER
========= Error: Race reported between Write access at race+0x110 in probe.cu:7
=========     and Read access at race+0x120 in probe.cu:7 [4096 hazards]
=========     and Read access at race+0x130 in probe.cu:7 [4096 hazards]
========= 
========= RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)
)";
constexpr const char* kWarpRace = R"(========= COMPUTE-SANITIZER
========= Warning: Race reported between Write access at warprace+0x100 in probe.cu:8
=========     and Read access at warprace+0x110 in probe.cu:8 [4096 hazards]
========= 
========= RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)
)";
constexpr const char* kBadBarrier = R"(========= COMPUTE-SANITIZER
========= Barrier error detected. Invalid arguments.
=========     at __syncwarp(unsigned int)+0xb0 in sm_30_intrinsics.hpp:110
=========     by thread (32,0,0) in block (0,0,0)
=========         Device Frame: badsync+0xa0 in probe.cu:10
========= 
========= ERROR SUMMARY: 34 errors
)";
constexpr const char* kNoErrors =
    "========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n";

TEST(SanitizerReportTest, AFindingIsOneLineWithTheKernelFilesLineAndNoAddress) {
  EXPECT_EQ(ReadSanitizerReport(kStrayRead).finding,
            "Invalid __global__ read of size 4 bytes at oob in probe.cu:6 by thread (255,0,0) in "
            "block (65535,0,0). Access is out of bounds and is 1 bytes after the nearest "
            "allocation of size 67,108,864 bytes");
  EXPECT_EQ(ReadSanitizerReport(kBlockRace).finding,
            "Race reported between Write access at race in probe.cu:7 and Read access at race in "
            "probe.cu:7 [4096 hazards]");
  EXPECT_THAT(ReadSanitizerReport(kBadBarrier).finding,
              testing::EndsWith("in block (0,0,0), from badsync in probe.cu:10"));
}

TEST(SanitizerReportTest, OnlyASummaryWithNoErrorIsClean) {
  for (const char* text : {kNoErrors, kWarpRace}) {
    EXPECT_TRUE(ReadSanitizerReport(text).clean) << text;
    EXPECT_EQ(ReadSanitizerReport(text).finding, "");
  }
  for (const char* text :
       {"", "========= COMPUTE-SANITIZER\n", "========= ERROR SUMMARY: 10 errors\n",
        "========= Internal Sanitizer Error: no memory\n========= ERROR SUMMARY: 0 errors\n"}) {
    EXPECT_FALSE(ReadSanitizerReport(text).clean) << text;
    EXPECT_EQ(ReadSanitizerReport(text).finding, "");
  }
}

TEST(SanitizerReportTest, ARaceWithinAWarpRejectsAllButTheUsersOwnKernel) {
  const SanitizerVerdict verdict{.summary = "passed",
                                 .warning = ReadSanitizerReport(kWarpRace).warning};
  for (const bool users_own : {false, true}) {
    proto::Result result;
    result.set_verdict(proto::VERDICT_CORRECT);
    result.mutable_timing()->set_ms(1);
    ApplySanitizerVerdict(verdict, users_own, result);
    EXPECT_EQ(result.verdict(), users_own ? proto::VERDICT_CORRECT : proto::VERDICT_WRONG);
    EXPECT_EQ(result.has_timing(), users_own);
    EXPECT_THAT(users_own ? result.notes(0) : result.reason(),
                testing::AllOf(HasSubstr("probe.cu:8"), HasSubstr("add __syncwarp()")));
  }
  std::string stores = kWarpRace;
  stores.replace(stores.find("Read"), 4, "Write");
  EXPECT_EQ(ReadSanitizerReport(stores).warning, "");
}

// In the form that ncu 2025.3 gives.
std::string NcuReport(const std::vector<std::map<std::string, std::string>>& launches) {
  std::string text =
      "==PROF== Connected to process 764 (probe)\n"
      R"("ID","Process ID","Process Name","Host Name","Kernel Name","Context","Stream","Block Size",)"
      R"("Grid Size","Device","CC","Section Name","Metric Name","Metric Unit","Metric Value")"
      "\n";
  for (size_t id = 0; id < launches.size(); ++id) {
    for (const auto& [metric, value] : launches[id]) {
      EXPECT_THAT(CounterMetrics(), HasSubstr(metric));
      text += fmt::format(
          R"row("{}","764","probe","127.0.0.1","k<1, 2>","1","7","(256, 1, 1)","(16384, 1, 1)","0",)row"
          R"("9.0","Command line profiler metrics","{}","","{}")"
          "\n",
          id, metric, value);
    }
  }
  return text;
}

std::map<std::string, std::string> StridedLaunch() {
  return {{"gpu__time_duration.sum", "100,000"},
          {"dram__bytes.sum", "121,752,832"},
          {"dram__throughput.avg.pct_of_peak_sustained_elapsed", "26.00"},
          {"lts__t_sector_hit_rate.pct", "n/a"},
          {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", "16,777,216"},
          {"l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", "2,097,152"},
          {"smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct", "12.50"},
          {"smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct", "100"},
          {"smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", "1,000"},
          {"smsp__thread_inst_executed_per_inst_executed.ratio", "32"},
          {"smsp__average_warps_issue_stalled_long_scoreboard_per_issue_active.ratio", "124.91"}};
}

TEST(CountersTest, CountsAreSummedAndSharesWeightedOverThePlansOwnLaunches) {
  const std::string report = NcuReport(
      {{{"gpu__time_duration.sum", "5"}, {"dram__bytes.sum", "999"}},
       StridedLaunch(),
       {{"gpu__time_duration.sum", "300,000"},
        {"dram__bytes.sum", "1,000"},
        {"dram__throughput.avg.pct_of_peak_sustained_elapsed", "2"},
        {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", "700"},
        {"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", "800"},
        {"l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum", "2,097,152"},
        {"smsp__sass_thread_inst_executed_op_dadd_pred_on.sum", "30"},
        {"smsp__thread_inst_executed_per_inst_executed.ratio", "16"},
        {"smsp__average_warps_issue_stalled_mio_throttle_per_issue_active.ratio", "50"}}});
  const proto::Counters counters = Must(ReadCounters(report, 2));
  EXPECT_EQ(counters.dram_bytes(), 121'753'832);
  EXPECT_DOUBLE_EQ(counters.dram_share(), 0.08);
  EXPECT_DOUBLE_EQ(counters.coalesced_share(), 2.0 / 9);
  EXPECT_DOUBLE_EQ(counters.local_share(), 0.1);
  EXPECT_DOUBLE_EQ(counters.bank_conflict_share(), 0.875);
  EXPECT_DOUBLE_EQ(counters.active_lane_share(), 0.625);
  EXPECT_EQ(counters.l2_hit_share(), 0);
  EXPECT_EQ(counters.flops(), 2030);
  EXPECT_EQ(counters.top_stall(), "mio_throttle");
  EXPECT_EQ(MessageOf(ReadCounters(report, 4).status()), "it reported on 3 of 4 launches");
  EXPECT_FALSE(ReadCounters("\"\n\"ID\n\",\"", 1).ok());
}

// Shell scripts stand in for the tools. Each first answers for the runner, which it never starts.
class FakeToolTest : public testing::Test {
 protected:
  FakeToolTest() {
    (*job_.run.mutable_executable()->mutable_binary()->mutable_entries())["k<1>"].set_symbol(
        "_Z1k");
    job_.run.mutable_executable()->mutable_plan()->add_launches();
  }

  void InstallFake(const std::string& name, const std::string& script) const {
    const auto file = toolkit_.Write("bin/" + name, "#!/bin/sh\n: > reply\n" + script + "\n");
    std::filesystem::permissions(file, std::filesystem::perms::owner_all);
  }
  static std::string Reports(const std::string& text) {
    return "cat > report <<'END'\n" + text + "\nEND\n";
  }
  // A compute-sanitizer that is clean but for one tool, and says nothing of other kernels.
  void InstallFakeSanitizer(const std::string& tool, const std::string& script) const {
    InstallFake("compute-sanitizer",
                fmt::format("case \"$*\" in\n*{}*kne=_Z1k*) {}\n;;\n*kne=_Z1k*) {};;\nesac", tool,
                            script, Reports(kNoErrors)));
  }
  SanitizerVerdict Check() { return Must(sanitizer_.Check(job_, nullptr)); }
  absl::StatusOr<proto::Counters> Profile() { return profiler_.Profile(job_.run, 20, nullptr); }

  const TestFolder toolkit_;
  const ScopedVariable home_{"CUDA_HOME", toolkit_.path()};
  SanitizerJob job_{.shared_memory = true, .side_by_side = true};
  Sanitizer sanitizer_;
  NsightCompute profiler_;
};

TEST_F(FakeToolTest, TheToolsFindingsAndWarningsAreGathered) {
  InstallFakeSanitizer("racecheck", Reports(kBlockRace));
  EXPECT_THAT(Check().finding, testing::StartsWith("compute-sanitizer's racecheck: Race"));
  job_.side_by_side = false;
  EXPECT_EQ(Check().summary, "failed racecheck");
  InstallFakeSanitizer("racecheck", Reports(kWarpRace));
  const SanitizerVerdict warned = Check();
  EXPECT_EQ(warned.summary, "passed memcheck, synccheck, racecheck");
  EXPECT_THAT(warned.warning,
              testing::StartsWith("Race reported between Write access at warprace"));
  job_.shared_memory = false;
  EXPECT_EQ(Check().summary, "passed memcheck, synccheck");
}

TEST_F(FakeToolTest, AToolThatHangsOrDiesGivesNoVerdictAndTheOthersStillCount) {
  InstallFakeSanitizer("memcheck", "rm reply; echo no licence; exit 3");
  EXPECT_EQ(Check().summary,
            "passed synccheck, racecheck; no verdict from memcheck: it exited with status 3: no "
            "licence");
  job_.seconds = 1;
  InstallFakeSanitizer("racecheck", "sleep 600");
  const SanitizerVerdict verdict = Check();
  EXPECT_EQ(verdict.finding, "");
  EXPECT_THAT(verdict.summary, HasSubstr("racecheck: it took more than 0.5 s"));
  EXPECT_TRUE(absl::IsCancelled(sanitizer_.Check(job_, [] { return true; }).status()));
}

TEST_F(FakeToolTest, AToolIsNotWaitedForAfterItsFirstFinding) {
  job_.seconds = 3600;
  InstallFakeSanitizer("memcheck", Reports(kStrayRead) + "sleep 3600");
  EXPECT_THAT(Check().finding, testing::EndsWith("of size 67,108,864 bytes"));
}

TEST_F(FakeToolTest, ADeviceThatTheSanitizerRefusesIsRemembered) {
  InstallFakeSanitizer("memcheck", Reports("========= Error: Device not supported. Please refer"));
  EXPECT_THAT(Check().summary, HasSubstr("does not support this device"));
  InstallFakeSanitizer("memcheck", Reports(kStrayRead));
  EXPECT_EQ(Check().finding, "");
  EXPECT_NE(Must(Sanitizer().Check(job_, nullptr)).finding, "");
}

TEST_F(FakeToolTest, NcuLeavesTheClocksAloneAndProfilesOnlyThePlansKernels) {
  InstallFake("ncu", "case \"$*\" in *'--clock-control none'*'regex:^(_Z1k)$'*) " +
                         Reports(NcuReport({StridedLaunch()})) + ";; esac");
  EXPECT_EQ(Must(Profile()).top_stall(), "long_scoreboard");
}

TEST_F(FakeToolTest, CountersThatAreNotPermittedAreNotAskedForAgain) {
  InstallFake("ncu", Reports("==ERROR== An error was reported by the driver"));
  EXPECT_EQ(MessageOf(Profile().status()), "ncu failed: An error was reported by the driver");
  InstallFake("ncu", Reports("==ERROR== ERR_NVGPUCTRPERM - The user does not have permission"));
  EXPECT_THAT(MessageOf(Profile().status()), HasSubstr("NVreg_RestrictProfilingToAdminUsers=0"));
  InstallFake("ncu", Reports(NcuReport({StridedLaunch()})));
  EXPECT_THAT(MessageOf(Profile().status()), HasSubstr("not permitted"));
}

}  // namespace
}  // namespace landrace
