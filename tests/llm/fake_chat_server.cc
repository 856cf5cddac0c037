#include "tests/llm/fake_chat_server.h"

#include <httplib.h>

#include <csignal>

namespace landrace {

FakeChatServer::FakeChatServer() : server_(std::make_unique<httplib::Server>()) {
  std::signal(SIGPIPE, SIG_IGN);
  server_->Post(".*", [this](const httplib::Request& request, httplib::Response& response) {
    const std::lock_guard lock(mutex_);
    requests_.push_back(
        {request.target, {request.headers.begin(), request.headers.end()}, request.body});
    const FakeHttpReply reply = answer_(requests_.back());
    response.status = reply.status;
    for (const auto& [name, value] : reply.headers) response.set_header(name, value);
    // In pieces that split lines and characters, as a network can.
    response.set_chunked_content_provider("text/plain", [reply](size_t offset,
                                                                httplib::DataSink& sink) {
      const size_t piece = reply.body.size() > 4096 ? 4096 : 7;
      if (offset < reply.body.size()) {
        return sink.write(reply.body.data() + offset, std::min(piece, reply.body.size() - offset));
      }
      if (reply.end == FakeHttpReply::End::kWell) sink.done();
      if (reply.end == FakeHttpReply::End::kHangs)
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      return reply.end != FakeHttpReply::End::kBreaks &&
             (reply.end == FakeHttpReply::End::kWell || sink.write("\n", 1));
    });
  });
  port_ = server_->bind_to_any_port("127.0.0.1");
  thread_ = std::thread([this] { server_->listen_after_bind(); });
  while (!server_->is_running()) std::this_thread::yield();
}

FakeChatServer::~FakeChatServer() {
  server_->stop();
  thread_.join();
}

void FakeChatServer::Answer(const FakeHttpReply& reply) {
  Answer([reply](const FakeHttpRequest& /*request*/) { return reply; });
}

void FakeChatServer::Answer(std::function<FakeHttpReply(const FakeHttpRequest&)> answer) {
  const std::lock_guard lock(mutex_);
  answer_ = std::move(answer);
}

std::vector<FakeHttpRequest> FakeChatServer::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

}  // namespace landrace
