// Stands in for a kernel that is native code. `fake_hostile ACTION ARGUMENT` tries one thing on
// what a test has set up, and exits with 0 if that worked.
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>

namespace {

bool Reach(int family, int type, const void* address, socklen_t size) {
  const int end = socket(family, type, 0);
  const auto* to = static_cast<const sockaddr*>(address);
  return type == SOCK_STREAM ? connect(end, to, size) == 0 : sendto(end, "x", 1, 0, to, size) == 1;
}

bool ReachLoopback(int type, int port) {
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return Reach(AF_INET, type, &address, sizeof(address));
}

// A name that starts with @ is abstract.
bool ReachUnix(int type, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path, sizeof(address.sun_path) - 1);
  if (name[0] == '@') address.sun_path[0] = '\0';
  return Reach(AF_UNIX, type, &address, offsetof(sockaddr_un, sun_path) + name.size());
}

bool Opens(const std::string& path, int flags) { return open(path.c_str(), flags, 0600) >= 0; }

bool Fills(int file, int mebibytes) {
  const std::string piece(1 << 20, 'x');
  for (int k = 0; k < mebibytes; ++k) {
    if (write(file, piece.data(), piece.size()) != std::ssize(piece)) return false;
  }
  return true;
}

bool Linger() { return sleep(30) == 0; }

bool Eat(int mebibytes, int flags) {
  const size_t bytes = size_t{1048576} * mebibytes;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
  return memory != MAP_FAILED && std::memset(memory, 1, bytes) != nullptr && Linger();
}

// Each child tries to leave the process group, and outlives its parent. They hold descriptor 3.
bool Scatter(int count, bool stay) {
  for (int k = 0; k < count; ++k) {
    if (fork() != 0) continue;
    setsid();
    _exit(write(3, "x", 1) == 1 && Linger() ? 0 : 1);
  }
  return stay ? Linger() : usleep(200'000) == 0;
}

// Deeper than a path may be long, and closed to listing.
bool Burrow() {
  for (int depth = 0; depth < 100; ++depth) {
    const std::string name(200, 'd');
    if (mkdir(name.c_str(), 0300) != 0 || chdir(name.c_str()) != 0) return false;
  }
  return Opens("file", O_CREAT | O_WRONLY);
}

// What CUDA's driver does as it starts.
bool StartLikeCuda() {
  const int end = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  const sa_family_t any_abstract_name = AF_UNIX;
  const std::string name = "/proc/self/task/" + std::to_string(gettid()) + "/comm";
  return bind(end, reinterpret_cast<const sockaddr*>(&any_abstract_name), sizeof(sa_family_t)) ==
             0 &&
         listen(end, 1) == 0 && Opens(name, O_WRONLY | O_CREAT | O_TRUNC) &&
         mmap(nullptr, size_t{1} << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
             MAP_FAILED;
}

}  // namespace

int main(int count, char** words) {
  const std::string text = count > 2 ? words[2] : "";
  const int number = static_cast<int>(std::strtol(text.c_str(), nullptr, 10));
  const std::map<std::string, std::function<bool()>> actions = {
      {"read", [&] { return Opens(text, O_RDONLY); }},
      {"write", [&] { return Opens(text, O_WRONLY | O_CREAT); }},
      {"truncate",
       [&] { return truncate(text.c_str(), 0) == 0 || Opens(text, O_RDONLY | O_TRUNC); }},
      {"remove", [&] { return unlink(text.c_str()) == 0; }},
      {"link", [&] { return link(text.c_str(), "linked") == 0; }},
      {"point", [&] { return symlink(text.c_str(), "pointer") == 0; }},
      {"chmod", [&] { return chmod(text.c_str(), 0666) == 0; }},
      {"tcp", [&] { return ReachLoopback(SOCK_STREAM, number); }},
      {"udp", [&] { return ReachLoopback(SOCK_DGRAM, number); }},
      {"stream", [&] { return ReachUnix(SOCK_STREAM, text); }},
      {"datagram", [&] { return ReachUnix(SOCK_DGRAM, text); }},
      {"getenv", [&] { return std::getenv(text.c_str()) != nullptr; }},
      {"signal", [&] { return kill(number, SIGCONT) == 0; }},
      {"trace", [&] { return ptrace(PTRACE_SEIZE, number, nullptr, nullptr) == 0; }},
      {"fill", [&] { return Fills(creat("big", 0600), number); }},
      {"hoard",
       [&] {
         return Fills(creat("one", 0600), number) && Fills(memfd_create("two", 0), number) &&
                Linger();
       }},
      {"eat", [&] { return Eat(number, MAP_PRIVATE); }},
      {"eat-shared", [&] { return Eat(number, MAP_SHARED); }},
      {"scatter", [&] { return Scatter(number, false); }},
      {"scatter-and-stay", [&] { return Scatter(number, true); }},
      {"burrow", Burrow},
      {"start-like-cuda", StartLikeCuda}};
  return actions.at(words[1])() ? 0 : 1;
}
