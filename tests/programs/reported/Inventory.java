import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Waits for a command to end before it reads the output, which is more than a pipe holds. */
public class Inventory {
    static byte[] listFiles() throws Exception {
        Process find = new ProcessBuilder("find", "/usr/lib", "/usr/share").start();
        System.out.println("ready");
        find.waitFor();
        return find.getInputStream().readAllBytes();
    }

    public static void main(String[] arguments) throws Exception {
        Executors.newScheduledThreadPool(1)
            .scheduleAtFixedRate(() -> System.out.println("heartbeat"), 1, 1, TimeUnit.SECONDS);
        System.out.println(listFiles().length + " bytes");
    }
}
