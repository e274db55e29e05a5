import pytest
from real_node import RealNode, run, run_firn

import firn


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """The settings for a node that has a token, and a certificate from a private authority."""
    folder = tmp_path_factory.mktemp("secure")
    for flags in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=node -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        run(*f"openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 {flags}".split(), cwd=folder)
    token = run_firn("token", "new", "web")
    (folder / "tokens").write_text(token.stdout)
    flags = [f"--tokens-file={folder}/tokens", f"--tls-cert={folder}/cert.pem", f"--tls-key={folder}/key.pem"]
    with RealNode(folder, *flags) as node:
        yield {"urls": f"https://{node.address}", "token": token.stderr.strip(), "ca_file": folder / "ca.pem"}


def test_a_token_and_a_private_authority(secure):
    with firn.Client(**secure) as client:
        assert client.next() < client.take(10_000)[0]


def test_a_bad_token_gives_one_clear_error(secure):
    with firn.Client(**secure | {"token": "wrong-secret"}, prefetch_max_age=1) as client:
        with pytest.raises(firn.AnswerError, match=f"{secure['urls']}: 401 unauthorized") as raised:
            client.next()
        assert "wrong-secret" not in repr(raised.value)


def test_a_certificate_from_an_unknown_authority_is_refused(secure):
    with pytest.raises(firn.UnavailableError, match="certificate verify failed"):
        firn.Client(**secure | {"ca_file": None}).next()
