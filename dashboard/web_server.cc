#include "dashboard/web_server.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <httplib.h>
#include <openssl/pem.h>

#include <atomic>
#include <cstring>
#include <thread>
#include <utility>

#include "dashboard/gate.h"
#include "dashboard/hang_up.h"
#include "dashboard/page.h"

namespace landrace {
namespace {

constexpr std::string_view kDataPath = "/data/";
constexpr int kWebThreads = 8;

bool UseIdentity(SSL_CTX& context, const TlsIdentity& identity) {
  const auto reader = [](const std::string& text) {
    return std::unique_ptr<BIO, decltype(&BIO_free)>(BIO_new_mem_buf(text.c_str(), -1), BIO_free);
  };
  const auto chain = reader(identity.certificate);
  bool used = SSL_CTX_set_min_proto_version(&context, TLS1_2_VERSION) == 1;
  for (bool own = true; X509* link = PEM_read_bio_X509(chain.get(), nullptr, nullptr, nullptr);
       own = false) {
    used &= (own ? SSL_CTX_use_certificate(&context, link)
                 : SSL_CTX_add1_chain_cert(&context, link)) == 1;
    X509_free(link);
  }
  ERR_clear_error();  // The end of the chain is one.
  EVP_PKEY* key = PEM_read_bio_PrivateKey(reader(identity.key).get(), nullptr, nullptr, nullptr);
  used &= key != nullptr && SSL_CTX_use_PrivateKey(&context, key) == 1;
  EVP_PKEY_free(key);
  return used;
}

std::unique_ptr<httplib::Server> NewHttpServer(const Listening& listening) {
  if (listening.token.empty()) return std::make_unique<httplib::Server>();
  return std::make_unique<httplib::SSLServer>(
      [&](SSL_CTX& context) { return UseIdentity(context, listening.identity); });
}

// Through a provider, as httplib would spend seconds on Brotli for any other large body.
void Respond(httplib::Response& response, int status, const char* type, std::string text) {
  response.status = status;
  const size_t size = text.size();
  response.set_content_provider(
      size, type, [text = std::move(text)](size_t offset, size_t, httplib::DataSink& sink) {
        return offset < text.size() && sink.write(text.data() + offset, text.size() - offset);
      });
}

void Refuse(httplib::Response& response, int status, const std::string& why) {
  Respond(response, status, "text/plain; charset=utf-8", why + "\n");
}

class HttplibServer final : public WebServer {
 public:
  HttplibServer(const Listening& listening, DocumentSource source)
      : gate_(listening), source_(std::move(source)), server_(NewHttpServer(listening)) {
    server_->new_task_queue = [] { return new httplib::ThreadPool(kWebThreads); };
    // httplib's own options let two servers share a port.
    server_->set_socket_options([this](int socket) {
      listener_ = socket;
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
      fcntl(socket, F_SETFD, FD_CLOEXEC);
    });
    // An idle connection holds a thread.
    server_->set_keep_alive_max_count(1).set_keep_alive_timeout(1).set_read_timeout(2);
    server_->set_default_headers(
        {{"Content-Security-Policy",
          ContentSecurityPolicy(PageKind::kLive) + "; frame-ancestors 'none'"},
         {"Cache-Control", "no-store"},
         {"Cross-Origin-Resource-Policy", "same-origin"},
         {"Referrer-Policy", "no-referrer"},
         {"X-Content-Type-Options", "nosniff"}});
    // Before routing, so that no body is ever read.
    server_->set_pre_routing_handler(
        [this](const httplib::Request& request, httplib::Response& response) {
          // httplib would apply ranges to any answer, even those that lie outside it.
          const_cast<httplib::Request&>(request).ranges.clear();
          try {
            if (Admit(request, response)) Answer(request, response);
          } catch (const std::exception& error) {
            Refuse(response, 500, error.what());
          }
          return httplib::Server::HandlerResponse::Handled;
        });
  }

  ~HttplibServer() override {
    if (!thread_.joinable()) return;
    server_->stop();
    // httplib would wait for as long as a client sends or takes a byte now and then.
    while (!ended_) {
      HangUpOn(place_);
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    thread_.join();
  }

  absl::Status Listen(const Listening& listening) {
    LR_ASSIGN_OR_RETURN(const HostAndPort at, ParseHostAndPort(listening.address));
    if (!IsLoopback(at.host) && listening.token.empty()) {
      return absl::InvalidArgumentError("a dashboard beyond loopback needs a token");
    }
    if (!server_->is_valid()) return absl::InternalError("OpenSSL refused the certificate");
    const std::string host =
        at.host.starts_with('[') ? at.host.substr(1, at.host.size() - 2) : at.host;
    errno = 0;
    const int port = at.port == 0                           ? server_->bind_to_any_port(host)
                     : server_->bind_to_port(host, at.port) ? at.port
                                                            : -1;
    if (port < 0) {
      return absl::InvalidArgumentError(
          fmt::format("the dashboard cannot listen on {}: {}", listening.address,
                      errno != 0 ? std::strerror(errno) : "there is no such host"));
    }
    place_ = PlaceOfSocket(listener_);
    const bool everywhere = host == "0.0.0.0" || host == "::";
    url_ = fmt::format("{}://{}:{}/", listening.token.empty() ? "http" : "https",
                       !listening.advertised.empty() ? listening.advertised
                       : everywhere                  ? HostName()
                                                     : at.host,
                       port);
    thread_ = std::thread([this] {
      server_->listen_after_bind();
      ended_ = true;
    });
    // A stop before that would be lost.
    while (!server_->is_running() && !ended_) std::this_thread::yield();
    return absl::OkStatus();
  }

  const std::string& url() const override { return url_; }

 private:
  bool Admit(const httplib::Request& request, httplib::Response& response) const {
    const bool one_host = request.get_header_value_count("Host") == 1;
    switch (gate_.Admit(request.method, one_host ? request.get_header_value("Host") : "",
                        request.get_header_value("Authorization"))) {
      case Admission::kAdmitted:
        return true;
      case Admission::kForeignHost:
        Refuse(response, 403, "the Host header does not name this dashboard's machine");
        break;
      case Admission::kNeedsToken:
        response.set_header("WWW-Authenticate", "Basic realm=\"landrace\"");
        Refuse(response, 401, "give the token as the password, with any user name");
        break;
      case Admission::kNotARead:
        response.set_header("Allow", "GET, HEAD");
        Refuse(response, 405, "the dashboard is read-only");
        break;
    }
    return false;
  }

  void Answer(const httplib::Request& request, httplib::Response& response) const {
    if (request.path == "/") return Respond(response, 200, "text/html; charset=utf-8", page_);
    if (!request.path.starts_with(kDataPath)) return Refuse(response, 404, "there is no such page");
    absl::StatusOr<std::string> json =
        source_(request.get_param_value("run"), request.path.substr(kDataPath.size()));
    if (!json.ok()) {
      return Refuse(response, absl::IsNotFound(json.status()) ? 404 : 503,
                    std::string(json.status().message()));
    }
    const std::string tag = fmt::format("\"{:x}\"", std::hash<std::string>()(*json));
    response.set_header("ETag", tag);
    if (request.get_header_value("If-None-Match") == tag) {
      response.status = 304;
    } else {
      Respond(response, 200, "application/json", *std::move(json));
    }
  }

  const Gate gate_;
  const DocumentSource source_;
  const std::string page_ = PageHtml(PageKind::kLive);
  const std::unique_ptr<httplib::Server> server_;
  int listener_ = -1;
  SocketPlace place_;
  std::string url_;
  std::atomic<bool> ended_ = false;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<WebServer>> WebServer::Start(const Listening& listening,
                                                            DocumentSource source) {
  auto server = std::make_unique<HttplibServer>(listening, std::move(source));
  LR_RETURN_IF_ERROR(server->Listen(listening));
  return server;
}

}  // namespace landrace
