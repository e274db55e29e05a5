package io.github.firnid;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.Base64;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Makes a certificate for 127.0.0.1. */
public final class SelfSigned {
    private static final String PASSWORD = "unimportant";

    private SelfSigned() {
    }

    /** Writes {@code cert.pem} and {@code key.pem} in the folder, and returns a context that trusts only them. */
    public static SSLContext write(Path folder) throws IOException, InterruptedException, GeneralSecurityException {
        Path file = folder.resolve("keys.p12");
        new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "keytool").toString(),
            "-genkeypair", "-keyalg", "EC", "-alias", "node", "-dname", "CN=node", "-ext", "san=ip:127.0.0.1",
            "-keystore", file.toString(), "-storepass", PASSWORD).start().waitFor();
        KeyStore keys = KeyStore.getInstance(file.toFile(), PASSWORD.toCharArray());
        writePem(folder.resolve("cert.pem"), "CERTIFICATE", keys.getCertificate("node").getEncoded());
        writePem(folder.resolve("key.pem"), "PRIVATE KEY", keys.getKey("node", PASSWORD.toCharArray()).getEncoded());

        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(keys);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        return context;
    }

    private static void writePem(Path file, String kind, byte[] content) throws IOException {
        String lines = Base64.getMimeEncoder().encodeToString(content);
        Files.writeString(file, "-----BEGIN " + kind + "-----\n" + lines + "\n-----END " + kind + "-----\n");
    }
}
