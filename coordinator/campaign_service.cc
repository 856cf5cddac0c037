#include "coordinator/campaign_service.h"

#include <fmt/format.h>
#include <grpcpp/grpcpp.h>

#include <limits>
#include <optional>
#include <utility>

#include "coordinator/campaign_desk.h"
#include "coordinator/coordinator.h"
#include "coordinator/grpc_status.h"
#include "proto/campaigns.grpc.pb.h"
#include "workers/fleet/dial.h"

namespace landrace {
namespace {

// Protobuf's own limit.
constexpr size_t kLargestPiecedBytes = std::numeric_limits<int>::max();

absl::Status TooLargeToSend() {
  return absl::InvalidArgumentError("a campaign may have 2 GB with its data; submit it in parts");
}

// False once the other end has stopped reading.
template <typename Writer>
bool WritePieces(Writer& writer, const google::protobuf::Message& message) {
  const std::string bytes = message.SerializeAsString();
  proto::Piece piece;
  for (size_t offset = 0; !piece.last(); offset += kChunkBytes) {
    piece.set_data(bytes.substr(offset, kChunkBytes));
    piece.set_last(offset + kChunkBytes >= bytes.size());
    if (!writer.Write(piece)) return false;
  }
  return true;
}

// Nothing if the stream ends first.
template <typename Message, typename Reader>
absl::StatusOr<std::optional<Message>> ReadPieces(Reader& reader) {
  std::string bytes;
  for (proto::Piece piece; !piece.last(); bytes += piece.data()) {
    if (!reader.Read(&piece)) return std::nullopt;
    if (bytes.size() + piece.data().size() > kLargestPiecedBytes) return TooLargeToSend();
  }
  Message message;
  if (message.ParseFromString(bytes)) return message;
  return absl::InvalidArgumentError("the pieces do not make a " + message.GetTypeName());
}

class CampaignService final : public proto::Campaigns::Service {
 public:
  CampaignService(Coordinator& coordinator, CampaignDesk& desk)
      : coordinator_(coordinator), desk_(desk) {}

  grpc::Status Submit(grpc::ServerContext* /*context*/, grpc::ServerReader<proto::Piece>* reader,
                      proto::CampaignStatus* reply) override {
    const absl::StatusOr<std::string> name = Accept(*reader);
    if (!name.ok()) return ToGrpc(name.status());
    // It is on disk, so it counts also if the coordinator is stopping.
    reply->set_name(*name);
    WithCampaign(*name, [&](const std::string& found) {
      *reply = desk_.StatusOf(found);
      return absl::OkStatus();
    }).IgnoreError();
    return grpc::Status::OK;
  }

  grpc::Status Status(grpc::ServerContext* /*context*/, const proto::CampaignName* request,
                      proto::CoordinatorStatus* reply) override {
    return ToGrpc(coordinator_.Await([&](Dispatcher& dispatcher) {
      std::vector<std::string> names = desk_.Names();
      if (!request->name().empty()) {
        LR_ASSIGN_OR_RETURN(const std::string name, ResolveCampaignName(desk_, request->name()));
        names = {name};
      }
      for (const std::string& name : names) *reply->add_campaigns() = desk_.StatusOf(name);
      for (proto::WorkerStatus& worker : dispatcher.WorkerStatuses()) {
        *reply->add_workers() = std::move(worker);
      }
      return absl::OkStatus();
    }));
  }

  grpc::Status Cancel(grpc::ServerContext* /*context*/, const proto::CampaignName* request,
                      proto::CampaignStatus* reply) override {
    return ToGrpc(WithCampaign(request->name(), [&](const std::string& name) {
      absl::Status status = desk_.Cancel(name);
      *reply = desk_.StatusOf(name);
      return status;
    }));
  }

  grpc::Status ReadLog(grpc::ServerContext* /*context*/, const proto::CampaignName* request,
                       grpc::ServerWriter<proto::Piece>* writer) override {
    return ToGrpc(SendLog(request->name(), *writer));
  }

 private:
  absl::Status WithCampaign(const std::string& words,
                            const std::function<absl::Status(const std::string&)>& use) {
    return coordinator_.Await([&](Dispatcher& /*dispatcher*/) {
      LR_ASSIGN_OR_RETURN(const std::string name, ResolveCampaignName(desk_, words));
      return use(name);
    });
  }

  absl::StatusOr<std::string> Accept(grpc::ServerReader<proto::Piece>& reader) {
    LR_ASSIGN_OR_RETURN(const auto submission, ReadPieces<proto::Submission>(reader));
    if (!submission) return absl::InvalidArgumentError("the submission is cut short");
    if (submission->protocol() != proto::PROTOCOL_CURRENT) {
      return absl::FailedPreconditionError(
          fmt::format("the client speaks protocol {}, and the coordinator {}; use one landrace "
                      "version for both",
                      submission->protocol(), static_cast<int>(proto::PROTOCOL_CURRENT)));
    }
    return desk_.Submit(*submission);
  }

  // As a reader of the folder, so that a slow client holds nothing up.
  absl::Status SendLog(const std::string& words, grpc::ServerWriter<proto::Piece>& writer) {
    std::filesystem::path folder;
    LR_RETURN_IF_ERROR(WithCampaign(words, [&](const std::string& name) {
      folder = desk_.FolderOf(name);
      return absl::OkStatus();
    }));
    LR_ASSIGN_OR_RETURN(const auto store, Store::OpenToRead(folder));
    return store->Scan(1, [&](const proto::Event& event) {
      return WritePieces(writer, event) ? absl::OkStatus()
                                        : absl::CancelledError("the client left");
    });
  }

  Coordinator& coordinator_;
  CampaignDesk& desk_;
};

absl::Status ExplainCampaignCall(const Endpoint& endpoint, const grpc::Status& status) {
  if (status.error_code() != grpc::UNIMPLEMENTED) return ExplainCall(endpoint, status);
  return absl::FailedPreconditionError(fmt::format(
      "{} has no campaigns; is it `kb serve`, or an older landrace?", endpoint.address));
}

template <typename Reply>
absl::StatusOr<Reply> AskAboutCampaign(
    const Endpoint& endpoint, const std::shared_ptr<grpc::Channel>& channel,
    const std::string& name, std::chrono::seconds patience,
    grpc::Status (proto::Campaigns::Stub::*method)(grpc::ClientContext*, const proto::CampaignName&,
                                                   Reply*)) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + patience);
  proto::CampaignName request;
  request.set_name(name);
  Reply reply;
  proto::Campaigns::Stub stub(channel);
  LR_RETURN_IF_ERROR(ExplainCampaignCall(endpoint, (stub.*method)(&context, request, &reply)));
  return reply;
}

}  // namespace

std::unique_ptr<grpc::Service> MakeCampaignService(Coordinator& coordinator, CampaignDesk& desk) {
  return std::make_unique<CampaignService>(coordinator, desk);
}

absl::StatusOr<CampaignClient> CampaignClient::Connect(const Route& route) {
  CampaignClient client;
  LR_ASSIGN_OR_RETURN(client.endpoint_, FindEndpoint(route));
  LR_ASSIGN_OR_RETURN(client.channel_, Dial(client.endpoint_));
  return client;
}

absl::StatusOr<proto::CampaignStatus> CampaignClient::Submit(
    const proto::Submission& submission) const {
  if (submission.ByteSizeLong() > kLargestPiecedBytes) return TooLargeToSend();
  grpc::ClientContext context;
  proto::CampaignStatus reply;
  proto::Campaigns::Stub stub(channel_);
  const auto writer = stub.Submit(&context, &reply);
  if (WritePieces(*writer, submission)) writer->WritesDone();
  LR_RETURN_IF_ERROR(ExplainCampaignCall(endpoint_, writer->Finish()));
  return reply;
}

absl::StatusOr<proto::CoordinatorStatus> CampaignClient::Status(
    const std::string& name, std::chrono::seconds patience) const {
  return AskAboutCampaign(endpoint_, channel_, name, patience, &proto::Campaigns::Stub::Status);
}

absl::StatusOr<proto::CampaignStatus> CampaignClient::Cancel(const std::string& name) const {
  return AskAboutCampaign(endpoint_, channel_, name, kPatience, &proto::Campaigns::Stub::Cancel);
}

absl::StatusOr<std::unique_ptr<Store>> CampaignClient::Copy(
    const std::string& name, const std::filesystem::path& folder) const {
  grpc::ClientContext context;
  proto::CampaignName request;
  request.set_name(name);
  proto::Campaigns::Stub stub(channel_);
  const auto reader = stub.ReadLog(&context, request);
  bool ended = false;
  auto store = Store::CreateFrom(folder, [&]() -> absl::StatusOr<std::optional<proto::Event>> {
    LR_ASSIGN_OR_RETURN(auto event, ReadPieces<proto::Event>(*reader));
    ended = !event;
    if (ended) LR_RETURN_IF_ERROR(ExplainCampaignCall(endpoint_, reader->Finish()));
    return event;
  });
  if (!ended) {
    context.TryCancel();
    reader->Finish();
  }
  return store;
}

}  // namespace landrace
