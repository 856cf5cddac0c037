#include "workers/fleet/certificates.h"

#include <fmt/format.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>

namespace landrace {
namespace {

template <typename T>
using SslOwned = std::unique_ptr<T, void (*)(T*)>;
using Bytes256 = std::array<unsigned char, 32>;

std::string HexOf256(const Bytes256& bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

SslOwned<BIO> PemReader(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free_all};
}

template <typename Write>
std::string PemText(const Write& write) {
  const SslOwned<BIO> sink(BIO_new(BIO_s_mem()), BIO_free_all);
  if (sink == nullptr || write(sink.get()) != 1) return "";
  char* text = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(sink.get(), &text));
  return {text, size};
}

// The public key shows in every handshake, so scrypt makes each guess at a weak token dear.
SslOwned<BIGNUM> ScalarOfToken(const std::string& token) {
  constexpr std::string_view kSalt = "landrace TLS key 1";
  Bytes256 bytes{};
  if (EVP_PBE_scrypt(token.data(), token.size(),
                     reinterpret_cast<const unsigned char*>(kSalt.data()), kSalt.size(), 1 << 14, 8,
                     1, 0, bytes.data(), bytes.size()) != 1) {
    return {nullptr, BN_clear_free};
  }
  bytes[0] &= 0x7f;  // Below the order of P-256.
  return {BN_bin2bn(bytes.data(), bytes.size(), nullptr), BN_clear_free};
}

SslOwned<EVP_PKEY> P256KeyOf(const BIGNUM* scalar) {
  const SslOwned<EC_GROUP> curve(EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1), EC_GROUP_free);
  const SslOwned<EC_POINT> point(EC_POINT_new(curve.get()), EC_POINT_free);
  const SslOwned<OSSL_PARAM_BLD> builder(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  std::array<unsigned char, 65> encoded{};
  const bool described =
      scalar != nullptr && point != nullptr && builder != nullptr &&
      EC_POINT_mul(curve.get(), point.get(), scalar, nullptr, nullptr, nullptr) == 1 &&
      EC_POINT_point2oct(curve.get(), point.get(), POINT_CONVERSION_UNCOMPRESSED, encoded.data(),
                         encoded.size(), nullptr) == encoded.size() &&
      OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, "P-256", 0) == 1 &&
      OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_PRIV_KEY, scalar) == 1 &&
      OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, encoded.data(),
                                       encoded.size()) == 1;
  EVP_PKEY* key = nullptr;
  if (described) {
    const SslOwned<OSSL_PARAM> params(OSSL_PARAM_BLD_to_param(builder.get()), OSSL_PARAM_free);
    const SslOwned<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_from_name(nullptr, "EC", nullptr),
                                         EVP_PKEY_CTX_free);
    if (EVP_PKEY_fromdata_init(context.get()) == 1) {
      EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_KEYPAIR, params.get());
    }
  }
  return {key, EVP_PKEY_free};
}

bool AddExtension(X509* certificate, int kind, const std::string& value) {
  const SslOwned<X509_EXTENSION> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str()), X509_EXTENSION_free);
  return extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1;
}

bool Certify(X509* certificate, EVP_PKEY* key, const char* subject, long serial) {
  const auto name = [](X509_NAME* field, const char* text) {
    return X509_NAME_add_entry_by_txt(field, "CN", MBSTRING_ASC,
                                      reinterpret_cast<const unsigned char*>(text), -1, -1, 0) == 1;
  };
  return X509_set_version(certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set(X509_get_serialNumber(certificate), serial) == 1 &&
         // It lasts as long as its token, whatever the machines' clocks say.
         ASN1_TIME_set_string(X509_getm_notBefore(certificate), "700101000000Z") == 1 &&
         ASN1_TIME_set_string(X509_getm_notAfter(certificate), "99991231235959Z") == 1 &&
         name(X509_get_subject_name(certificate), subject) &&
         name(X509_get_issuer_name(certificate), "landrace token") &&
         X509_set_pubkey(certificate, key) == 1;
}

// A signature differs each time, so a client cannot pin the certificate itself. It trusts its own
// copy of an authority, which has signed the coordinator's.
std::string CertificateText(EVP_PKEY* key, bool authority) {
  const SslOwned<X509> certificate(X509_new(), X509_free);
  const bool made =
      certificate != nullptr &&
      Certify(certificate.get(), key, authority ? "landrace token" : kCertifiedName,
              authority ? 1 : 2) &&
      (authority ? AddExtension(certificate.get(), NID_basic_constraints, "critical,CA:TRUE")
                 : AddExtension(certificate.get(), NID_subject_alt_name,
                                fmt::format("DNS:{}", kCertifiedName))) &&
      X509_sign(certificate.get(), key, EVP_sha256()) > 0;
  return made ? PemText([&](BIO* sink) { return PEM_write_bio_X509(sink, certificate.get()); })
              : "";
}

}  // namespace

absl::StatusOr<std::string> NewToken() {
  Bytes256 bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) == 1) return HexOf256(bytes);
  return absl::InternalError("OpenSSL has no random numbers for a token");
}

absl::StatusOr<TlsIdentity> IdentityOfToken(const std::string& token) {
  TlsIdentity identity;
  if (const SslOwned<EVP_PKEY> key = P256KeyOf(ScalarOfToken(token).get())) {
    identity.certificate = CertificateText(key.get(), /*authority=*/false);
    identity.authority = CertificateText(key.get(), /*authority=*/true);
    identity.key = PemText([&](BIO* sink) {
      return PEM_write_bio_PrivateKey(sink, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    });
  }
  if (identity.certificate.empty() || identity.authority.empty() || identity.key.empty()) {
    return absl::InternalError("OpenSSL could not make a certificate from the token");
  }
  return identity;
}

absl::Status CheckIdentity(const TlsIdentity& identity) {
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const SslOwned<X509> certificate(
      PEM_read_bio_X509(PemReader(identity.certificate).get(), nullptr, no_password, nullptr),
      X509_free);
  if (certificate == nullptr) return absl::InvalidArgumentError("the certificate is not PEM");
  const SslOwned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(PemReader(identity.key).get(), nullptr, no_password, nullptr),
      EVP_PKEY_free);
  if (key == nullptr) return absl::InvalidArgumentError("the key is not PEM, or has a password");
  if (X509_check_private_key(certificate.get(), key.get()) == 1) return absl::OkStatus();
  return absl::InvalidArgumentError("the key is not the certificate's");
}

bool IsSameSecret(const std::string& one, const std::string& other) {
  return one.size() == other.size() && CRYPTO_memcmp(one.data(), other.data(), one.size()) == 0;
}

std::string Sha256Hex(const std::string& bytes) {
  Bytes256 digest{};
  EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr);
  return HexOf256(digest);
}

}  // namespace landrace
