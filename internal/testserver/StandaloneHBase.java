import java.io.File;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.rest.RESTServer;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;

/** Starts what HBase's standalone mode does, and the REST gateway beside it to spare a JVM. */
public class StandaloneHBase {
    public static void main(String[] args) {
        try {
            start(HBaseConfiguration.create());
        } catch (Throwable failure) {
            // The threads that did start would keep a useless JVM alive.
            failure.printStackTrace();
            System.exit(1);
        }
    }

    static void start(Configuration settings) throws Exception {
        var keeper = new MiniZooKeeperCluster(settings);
        keeper.addClientPort(settings.getInt("hbase.zookeeper.property.clientPort", 0));
        // With an empty ZooKeeper, nothing waits for the sessions of a run that was killed.
        File empty = Files.createTempDirectory("zookeeper").toFile();
        if (keeper.startup(empty) < 0) {
            throw new IllegalStateException("the port for ZooKeeper is taken");
        }
        new LocalHBaseCluster(settings, 1, 1).startup();
        new RESTServer(settings).run();
    }
}
