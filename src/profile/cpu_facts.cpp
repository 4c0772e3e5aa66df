#include "profile/cpu_facts.hpp"

#include <sstream>

namespace stridescope::profile {

std::vector<Member> parse_members(std::string_view table) {
  std::vector<Member> members;
  std::istringstream text{std::string(table)};
  for (Member member;
       std::getline(text >> member.offset >> member.name >> member.where.line >> std::ws, member.where.file);)
    members.push_back(member);
  return members;
}

}  // namespace stridescope::profile
