"""Usage: unshare -rnm scenarios.py SCENARIO

Each row is what curl does, and so what our clients must do.
"""

import sys
from pathlib import Path

import rig
from rig import ADDRESS, ADDRESS6, CLIENTS, CREDENTIALS, HOST, A, B, attempt, certificate, kube, sh


def expect(expected, name, host, variables, certificate_name=None):
    # gRPC cannot be forwarded.
    expected = expected.removesuffix(" forwarded") if name == "openshell" else expected
    route, said = attempt(CLIENTS[name], host, variables, certificate_name)
    assert route == expected, f"{name} to {host} with {variables}: {route}, not {expected}\n{said}"


def trusting():
    certificate("own", f"-subj /CN={HOST}")
    sh("cat own.pem proxy.pem > trusted.pem")
    return {"SSL_CERT_FILE": "trusted.pem"}


def variables_choose_as_for_curl():
    rig.start_proxies()
    trust = trusting()
    for host, lists, expected in [
        (HOST, {"NO_PROXY": f"other.test, {HOST}"}, "direct"),
        (HOST, {"NO_PROXY": "corp.test"}, "direct"),
        (HOST, {"NO_PROXY": ",.CORP.test.,"}, "direct"),
        (f"{HOST}.", {"NO_PROXY": "corp.test"}, "direct"),
        (HOST, {"NO_PROXY": f"orp.test,logs,sub.{HOST}"}, "a forwarded"),
        (HOST, {"NO_PROXY": "*.corp.test,logs.*,*"}, "a forwarded"),
        (HOST, {"NO_PROXY": f"{HOST}:80,192.0.2.0/24"}, "a forwarded"),
        (HOST, {"NO_PROXY": "", "no_proxy": HOST}, "direct"),
        (HOST, {"NO_PROXY": HOST, "no_proxy": ""}, "direct"),
        (HOST, {"NO_PROXY": HOST, "no_proxy": "other.test"}, "a forwarded"),
        (ADDRESS, {"NO_PROXY": "*"}, "direct"),
        (ADDRESS, {"NO_PROXY": "10.0.0.0/8, 192.0.2.0/28"}, "direct"),
        (ADDRESS, {"NO_PROXY": "192.0.2.0/29,2.10"}, "a forwarded"),
        (f"[{ADDRESS6}]", {"NO_PROXY": ADDRESS6}, "direct"),
    ]:
        for name in ["curl", "--server"]:
            expect(expected, name, host, {"http_proxy": A, **lists})
    for variables, plain, secure in [
        ({"HTTPS_PROXY": A}, "direct", "a"),
        ({"http_proxy": A}, "a forwarded", "direct"),
        ({"https_proxy": A, "HTTPS_PROXY": B, "ALL_PROXY": B}, "b forwarded", "a"),
        ({"https_proxy": "", "HTTPS_PROXY": B, "http_proxy": "", "all_proxy": A}, "a forwarded", "b"),
        ({"all_proxy": A, "ALL_PROXY": B, "HTTP_PROXY": B}, "a forwarded", "a"),
        ({"ALL_PROXY": "proxy.test:3128"}, "a forwarded", "a"),
    ]:
        for name in ["curl", "--server"]:
            expect(plain, name, HOST, variables)
            expect(secure, name, HOST, variables | trust, "own")


def every_client_takes_every_kind_of_proxy():
    rig.start_proxies()
    trust = trusting()
    for name in CLIENTS:
        expect("b forwarded", name, HOST, {"http_proxy": B})
        expect("b", name, HOST, {"HTTPS_PROXY": B, **trust}, "own")
        expect("socks5", name, HOST, {"ALL_PROXY": f"socks5h://{CREDENTIALS}proxy.test:1081", **trust}, "own")
        expect("direct", name, ADDRESS, {"ALL_PROXY": A, "HTTPS_PROXY": A, "NO_PROXY": "a, 192.0.2.0/24,"})
    # One client on each of the two HTTP libraries.
    for name in ["curl", "--server", "kube"]:
        for proxy, route in [
            ("socks5://proxy.test", "socks5"),
            ("socks4://proxy.test:1084", "socks4"),
            ("socks4a://proxy.test:1084", "socks4"),
            ("https://proxy.test:3443", "a forwarded"),
        ]:
            expect(route, name, HOST, {"ALL_PROXY": proxy, **trust})
        expect("a", name, HOST, {"ALL_PROXY": "https://proxy.test:3443", **trust}, "own")
    assert attempt(lambda url: kube(url, **{"proxy-url": B}), HOST, {"ALL_PROXY": A})[0] == "b forwarded"


def a_proxy_that_fails_is_named_and_never_bypassed():
    rig.start_proxies()
    trust = trusting()
    rows = [("socks5://proxy.test:9", "socks5://proxy.test:9 (from ALL_PROXY)")]
    for name, client in list(CLIENTS.items())[1:]:
        if name == "webhook":
            # It says so only once it has given up, after 15 s.
            continue
        for proxy, words in [*rows, ("ftp://proxy.test", "write ALL_PROXY like")]:
            route, said = attempt(client, HOST, {"ALL_PROXY": proxy}, until=words)
            assert route == "nowhere" and words in said, (name, route, said)
    for name in ["--server", "kube"]:
        for certificate_name in [None, "own"]:
            variables = {"ALL_PROXY": "http://proxy.test:3129", **trust}
            route, said = attempt(CLIENTS[name], HOST, variables, certificate_name, until="407")
            assert route == "nowhere" and ("407" in said or "authorization" in said), (name, route, said)


def a_certificate_is_trusted_as_by_curl():
    certificate("plain", f"-subj /CN={HOST}")
    certificate("twin", f"-subj /CN={HOST}")
    certificate("named", f"-subj /CN={HOST} -addext subjectAltName=DNS:other.test,IP:{ADDRESS}")
    certificate("wild", "-subj /O=Test/CN=*.corp.test -days 20000")
    certificate("ip", f"-subj /CN={ADDRESS} -addext basicConstraints=CA:FALSE")
    leaf = f"-addext subjectAltName=DNS:{HOST} -addext basicConstraints=CA:FALSE"
    certificate("signed", f"-subj /CN=leaf -CA named.pem -CAkey named.key {leaf}")
    # Trusted certificates that say in each way whether they may sign, and one that each has signed.
    for name, options in [
        ("server", "-addext basicConstraints=CA:FALSE"),
        ("silent", "-config /dev/null -addext subjectAltName=DNS:other.test"),
        ("barred", "-addext keyUsage=digitalSignature"),
        ("signer", "-config /dev/null -addext keyUsage=keyCertSign"),
    ]:
        certificate(name, f"-subj /CN={name} {options}")
        certificate(f"by-{name}", f"-subj /CN=leaf -CA {name}.pem -CAkey {name}.key {leaf}")
    for name, offset in [("old", "-60d"), ("early", "+60d")]:
        request = f"req -x509 -key plain.key -subj /CN={HOST} -out {name}.pem"
        sh(f"faketime -f {offset} openssl {request}; cp plain.key {name}.key")
    Path("bom.pem").write_bytes(b"\xef\xbb\xbf" + Path("plain.pem").read_bytes().replace(b"\n", b"\r\n"))

    for name in CLIENTS:
        expect("direct", name, HOST, {"SSL_CERT_FILE": "plain.pem"}, "plain")
        expect("refused", name, HOST, {"SSL_CERT_FILE": "plain.pem"}, "twin")
    for trusted, shown, host, words in [
        ("bom", "plain", HOST, None),
        ("named", "named", ADDRESS, None),
        ("named", "named", "other.test", None),
        ("wild", "wild", HOST, None),
        ("ip", "ip", ADDRESS, None),
        ("named", "signed", HOST, None),
        ("signed", "signed", HOST, None),
        ("named", "named", HOST, "not valid for name"),
        ("plain", "plain", "other.test", "not valid for name"),
        ("wild", "wild", "other.test", "not valid for name"),
        ("named", "signed", "other.test", "not valid for name"),
        ("old", "old", HOST, "expired"),
        ("early", "early", HOST, "not valid yet"),
        ("plain", "signed", HOST, "set SSL_CERT_FILE to a file"),
        ("plain", "twin", HOST, "set SSL_CERT_FILE to a file"),
        ("server", "by-server", HOST, "set SSL_CERT_FILE to a file"),
        ("silent", "by-silent", HOST, "set SSL_CERT_FILE to a file"),
        ("barred", "by-barred", HOST, "set SSL_CERT_FILE to a file"),
        ("signer", "by-signer", HOST, None),
    ]:
        variables, expected = {"SSL_CERT_FILE": f"{trusted}.pem"}, "refused" if words else "direct"
        expect(expected, "curl", host, variables, shown)
        route, said = attempt(CLIENTS["--server"], host, variables, shown, until=words)
        assert route == expected and (words or "") in said, (trusted, shown, host, route, said)
        assert ("SSL_CERT_FILE" in said) == ("SSL_CERT_FILE" in (words or "")), said
    said = attempt(CLIENTS["--server"], HOST, {"SSL_CERT_FILE": "absent"}, "plain", until="absent")[1]
    assert "cannot use SSL_CERT_FILE: cannot read absent" in said, said
    sh("mkdir folder; cp named.pem folder; openssl rehash folder")
    for name in ["curl", "--server"]:
        expect("direct", name, HOST, {"SSL_CERT_DIR": "folder"}, "signed")
    authority = {"certificate-authority": str(Path("plain.pem").absolute())}
    assert attempt(lambda url: kube(url, **authority), HOST, {}, "plain")[0] == "direct"


def nats_trusts_such_a_certificate_and_takes_no_proxy():
    certificate("plain", f"-subj /CN={HOST}")
    rig.spawn(["nats-server", "-js", "-sd", "nats", "--tlscert", "plain.pem", "--tlskey", "plain.key"], 4222)
    call = f"ALL_PROXY=socks5://proxy.test:9 tailspool token list --store tls://{HOST}:4222"
    sh(f"SSL_CERT_FILE=plain.pem {call}; {call} 2>&1 | grep UnknownIssuer")


rig.start_network()
try:
    globals()[sys.argv[1]]()
finally:
    for child in rig.children:
        child.kill()
