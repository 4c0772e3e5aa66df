#include "source/questions.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "profile/run_options.hpp"
#include "support/process.hpp"

namespace stridescope::source {
namespace {

// A socket's path may have only 107 bytes, so it is reached through a descriptor of its folder.
FileDescriptor socket_in(const std::filesystem::path& run_folder, int (*attach)(int, const sockaddr*, socklen_t)) {
  const FileDescriptor folder(open(run_folder.c_str(), O_PATH | O_CLOEXEC));
  FileDescriptor end(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(address.sun_path, "/proc/self/fd/{}/source.socket", folder.get());
  if (!folder ||
      TEMP_FAILURE_RETRY(attach(end.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) != 0)
    return FileDescriptor();
  return end;
}

bool receive_all(int socket, std::string& bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(socket, bytes.data() + done, bytes.size() - done, 0));
    if (count <= 0) return false;
    done += static_cast<std::size_t>(count);
  }
  return true;
}

}  // namespace

FileDescriptor Connection::listen_in(const std::filesystem::path& run_folder) {
  FileDescriptor listener = socket_in(run_folder, bind);
  if (!listener || listen(listener.get(), SOMAXCONN) != 0) {
    throw Error("cannot make a socket in {}: {}; set TMPDIR to a local folder", run_folder.string(),
                std::strerror(errno));
  }
  return listener;
}

Connection Connection::to_command() {
  // Kept, since a program may clear its environment.
  static const auto& folder = *new std::string(process::variable(profile::kFolderVariable));
  return Connection(socket_in(folder, connect));
}

void Connection::send(std::string_view bytes) const {
  const std::string message = wire::encode(std::string(bytes));
  for (std::string_view rest = message; !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (count <= 0) return;
    rest.remove_prefix(static_cast<std::size_t>(count));
  }
}

std::string Connection::receive() const {
  std::string bytes(sizeof(std::size_t), '\0');
  if (!receive_all(socket_.get(), bytes)) return "";
  bytes.resize(wire::decode<std::size_t>(bytes));
  return receive_all(socket_.get(), bytes) ? bytes : "";
}

std::string exchange(const Question& question) {
  const Connection connection = Connection::to_command();
  if (!connection) return "";
  connection.send(wire::encode(question));
  return connection.receive();
}

}  // namespace stridescope::source
