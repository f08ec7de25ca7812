# Writes methods.def, which has a row for each way to call an op whose first argument is a tensor:
#   awk -f cmake/methods.awk autograd/include/spool/autograd/ops/*.hpp >autograd/include/spool/autograd/methods.def
# A default argument becomes a row of its own, since Tensor is defined before the options structs.
BEGIN { print "// Written by cmake/methods.awk from the declarations in ops/. A test fails if it is out of date." }

function rows(declaration, is_deleted,    head, count, parameters, declared, passed, i, name) {
  sub(/^inline /, "", declaration)
  sub(/\)( = delete)?;$|\) \{.*/, "", declaration)
  split(substr(declaration, 1, index(declaration, "(") - 1), head, " ")
  count = split(substr(declaration, index(declaration, "(") + 1), parameters, /, */)
  # PyTorch's `x.where(condition, y)` does not put `x` first.
  if (parameters[1] !~ /^const (Tensor|Operand)& / || head[2] ~ /^operator|^where$/) return
  if (head[1] == "ValuesAndIndices") head[1] = "struct " head[1]
  for (i = 2; i <= count + 1; ++i) {
    if (i > count || sub(/ = .*/, "", parameters[i])) {
      if (is_deleted) print "SPOOL_NOT_A_METHOD(" head[2] ", (" declared "))"
      else print "SPOOL_METHOD(" head[1] ", " head[2] ", (" declared "), (*this" passed "))"
    }
    if (parameters[i] ~ /Options&/) sub(/^const /, "const struct ", parameters[i])
    name = parameters[i]
    sub(/.* /, "", name)
    declared = declared (i > 2 ? ", " : "") parameters[i]
    passed = passed ", " name
  }
}

/^(inline )?(Tensor|ValuesAndIndices|std::vector<Tensor>|bool|void) [a-z_0-9]+\(/ {
  declaration = $0
  while (declaration !~ /;$|\) \{/ && (getline line) > 0) {
    sub(/^ +/, "", line)
    declaration = declaration " " line
  }
  rows(declaration, declaration ~ /= delete;$/)
}
