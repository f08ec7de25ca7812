#include "text/gzip.hpp"

#include <algorithm>
#include <new>

namespace spool::data {

GzipBuffer::GzipBuffer(std::streambuf& source) : source_(&source) {
  constexpr int gzip_wrapper = 16;
  if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK) throw std::bad_alloc();
  stream_.next_in = reinterpret_cast<Bytef*>(packed_.data());
  stream_.avail_in = 1;
}

bool GzipBuffer::refill() {
  if (source_->sgetc() == traits_type::eof()) return false;
  // Only what is there already, since a pipe's writer may be waiting for an answer.
  const auto ready = std::clamp<std::streamsize>(source_->in_avail(), 1, std::ssize(packed_));
  stream_.next_in = reinterpret_cast<Bytef*>(packed_.data());
  stream_.avail_in = static_cast<uInt>(source_->sgetn(packed_.data(), ready));
  return true;
}

GzipBuffer::int_type GzipBuffer::underflow() {
  while (true) {
    if (inside_member_) {
      stream_.next_out = reinterpret_cast<Bytef*>(inflated_.data());
      stream_.avail_out = static_cast<uInt>(inflated_.size());
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_BUF_ERROR && status != Z_STREAM_END)
        throw GzipError(std::string("damaged: ") + (stream_.msg ? stream_.msg : zError(status)));
      inside_member_ = status != Z_STREAM_END;
      setg(inflated_.data(), inflated_.data(), reinterpret_cast<char*>(stream_.next_out));
      if (gptr() != egptr()) return traits_type::to_int_type(*gptr());
    }
    if (stream_.avail_in == 0 && !refill()) {
      if (inside_member_) throw GzipError("truncated");
      return traits_type::eof();
    }
    if (inside_member_) continue;
    if (*stream_.next_in == 0) {  // padding, which gzip passes over too
      ++stream_.next_in;
      --stream_.avail_in;
    } else {
      inflateReset(&stream_);
      inside_member_ = true;
    }
  }
}

}  // namespace spool::data
