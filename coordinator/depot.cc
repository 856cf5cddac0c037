#include "coordinator/depot.h"

#include <fmt/format.h>

#include <charconv>
#include <random>
#include <utility>

#include "coordinator/admission.h"

namespace landrace {
namespace {

// The last status of a campaign that has finished or was cancelled, so its store stays closed.
constexpr const char* kEndingFile = ".ended";

// 0 unless the name is NUMBER-WORDS.
int64_t CampaignNumber(const std::string& name) {
  int32_t number = 0;
  const char* const end = name.data() + name.size();
  const char* const stop = std::from_chars(name.data(), end, number).ptr;
  return stop != end && *stop == '-' && number > 0 ? number : 0;
}

}  // namespace

Depot::Depot(std::filesystem::path folder, proto::Settings offer, Coordinator& coordinator,
             LinkedCampaign::Teller tell)
    : folder_(std::move(folder)),
      offer_(std::move(offer)),
      coordinator_(coordinator),
      tell_(std::move(tell)) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
    const std::string name = entry.path().filename();
    const int64_t number = CampaignNumber(name);
    last_number_ = std::max(last_number_.load(), number);
    // A crash during Submit leaves a folder with no run, of which no client has heard.
    if (number != 0 && entry.is_directory(ignored) && !Store::CheckVacant(entry.path()).ok()) {
      berths_[number].name = name;
    }
  }
}

void Depot::Resume() {
  for (auto& [number, berth] : berths_) {
    const std::optional<std::string> ending = FileContents(FolderOf(berth.name) / kEndingFile);
    if (ending && berth.ended.ParseFromString(*ending) &&
        berth.ended.state() != proto::CampaignStatus::STATE_RUNNING) {
      continue;
    }
    if (const absl::Status status = Reopen(berth); !status.ok()) NoteFailure(berth, status);
  }
}

absl::Status Depot::Reopen(Berth& berth) {
  LR_ASSIGN_OR_RETURN(berth.store, Store::OpenToWrite(FolderOf(berth.name)));
  // What the coordinator offers may have changed, and the stored paths and URLs were its own.
  proto::Settings asked = berth.store->state().settings();
  for (proto::ModelSettings& model : *asked.mutable_llm()->mutable_models()) {
    model.clear_url();
    model.clear_key_variable();
    model.clear_extra();
  }
  LR_ASSIGN_OR_RETURN(proto::Settings settings, AdmitSettings(asked, offer_));
  settings.set_version(offer_.version());
  settings.set_run_id(asked.run_id());
  LR_RETURN_IF_ERROR(PrepareToResume(*berth.store, settings));
  LR_RETURN_IF_ERROR(Launch(berth));
  tell_(berth.name + ": resumed");
  return absl::OkStatus();
}

absl::Status Depot::Launch(Berth& berth) {
  const auto tell = [this, name = berth.name](const std::string& line) {
    tell_(fmt::format("{}: {}", name, line));
  };
  LR_ASSIGN_OR_RETURN(berth.linked, LinkedCampaign::Open(*berth.store, {.name = berth.name}, tell));
  coordinator_.dispatcher().Add(berth.linked->campaign());
  return absl::OkStatus();
}

void Depot::NoteFailure(Berth& berth, const absl::Status& status) {
  if (berth.store != nullptr) berth.ended = StatusOfRun(*berth.store, nullptr);
  berth.store.reset();
  berth.ended.set_state(proto::CampaignStatus::STATE_FAILED);
  berth.ended.set_failure(std::string(status.message()));
  tell_(fmt::format("{}: failed: {}", berth.name, berth.ended.failure()));
}

absl::StatusOr<std::string> Depot::Submit(const proto::Submission& submission) {
  LR_ASSIGN_OR_RETURN(proto::Settings settings, AdmitSettings(submission.settings(), offer_));
  if (submission.tasks().empty()) return absl::InvalidArgumentError("the campaign has no task");
  for (const proto::Task& task : submission.tasks()) LR_RETURN_IF_ERROR(AdmitTask(task));
  const int64_t number = ++last_number_;
  std::string name = fmt::format("{}-{}", number, SafeFolderName(submission.name()));
  std::random_device entropy;
  settings.set_version(offer_.version());
  settings.set_run_id(fmt::format("served-{}-{:08x}{:08x}", number, entropy(), entropy()));
  LR_ASSIGN_OR_RETURN(auto store,
                      Store::Create(FolderOf(name), settings,
                                    {submission.tasks().begin(), submission.tasks().end()}));
  // If the coordinator is stopping, the next one finds it.
  coordinator_
      .Await([&](Dispatcher& /*dispatcher*/) {
        Berth& berth = berths_[number];
        berth.name = name;
        berth.store = std::move(store);
        tell_(name + ": submitted");
        if (const absl::Status status = Launch(berth); !status.ok()) NoteFailure(berth, status);
        return absl::OkStatus();
      })
      .IgnoreError();
  return name;
}

std::vector<std::string> Depot::Names() const {
  std::vector<std::string> names;
  for (const auto& [number, berth] : berths_) names.push_back(berth.name);
  return names;
}

proto::CampaignStatus Depot::StatusOf(const std::string& name) const {
  const Berth& berth = berths_.at(CampaignNumber(name));
  proto::CampaignStatus status =
      berth.linked != nullptr ? StatusOfRun(*berth.store, &berth.linked->campaign()) : berth.ended;
  status.set_name(name);
  return status;
}

absl::Status Depot::WriteEnding(const Berth& berth, const proto::CampaignStatus& status) const {
  LR_RETURN_IF_ERROR(
      WriteAtomically(FolderOf(berth.name) / kEndingFile, status.SerializeAsString()));
  SyncFolder(FolderOf(berth.name));
  return absl::OkStatus();
}

absl::Status Depot::Cancel(const std::string& name) {
  Berth& berth = berths_.at(CampaignNumber(name));
  proto::CampaignStatus status = StatusOf(name);
  if (status.state() == proto::CampaignStatus::STATE_FINISHED) return absl::OkStatus();
  status.set_state(proto::CampaignStatus::STATE_CANCELLED);
  LR_RETURN_IF_ERROR(WriteEnding(berth, status));
  berth.ended = status;
  if (berth.linked != nullptr) berth.linked->campaign().Stop(absl::CancelledError("cancelled"));
  return absl::OkStatus();
}

void Depot::PutAway(Berth& berth) {
  berth.linked->Finish(std::chrono::milliseconds(0));
  const absl::Status outcome = berth.linked->campaign().status();
  const bool cancelled = berth.ended.state() == proto::CampaignStatus::STATE_CANCELLED;
  berth.linked.reset();
  if (!outcome.ok() && !cancelled) return NoteFailure(berth, outcome);
  berth.ended = StatusOfRun(*berth.store, nullptr);
  berth.store.reset();
  const absl::Status written = WriteEnding(berth, berth.ended);
  if (!written.ok()) tell_(fmt::format("warning: {}", std::string(written.message())));
  tell_(berth.name + (cancelled ? ": cancelled" : ": finished"));
}

void Depot::Tend() {
  for (auto& [number, berth] : berths_) {
    if (berth.linked == nullptr || !berth.linked->campaign().over()) continue;
    if (berth.linked->LessonsAreWritten()) PutAway(berth);
  }
}

void Depot::Suspend() {
  for (Campaign* campaign : coordinator_.dispatcher().campaigns()) {
    campaign->Stop(absl::UnavailableError("the coordinator is stopping"));
  }
  coordinator_.dispatcher().AdvanceSearches();
  for (auto& [number, berth] : berths_) {
    if (berth.linked != nullptr) berth.linked->Finish(std::chrono::milliseconds(0));
  }
}

}  // namespace landrace
