1i namespace spool {
/^\/\/\//p
s/^SPOOL_FUNCTION(\([a-z0-9_]*\),.*/Tensor \1(const Tensor\& x);/p
$a }
