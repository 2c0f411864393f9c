import java.util.HexFormat;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;

/** Prints every version and every delete that the named tables keep, as HBase's own client sees them. */
public class HBaseHistory {
    public static void main(String[] tables) throws Exception {
        var hex = HexFormat.of().withPrefix("\\x");
        var lines = new StringBuilder();
        try (var connection = ConnectionFactory.createConnection()) {
            for (String table : tables) {
                for (Result row : connection.getTable(TableName.valueOf(table)).getScanner(new Scan().setRaw(true).readAllVersions())) {
                    for (Cell cell : row.rawCells()) {
                        lines.append(String.format("cell %s \"%s\" %d %s \"%s\" \"%s\"%n", table, hex.formatHex(row.getRow()), cell.getTimestamp(),
                            cell.getType(), hex.formatHex(CellUtil.cloneQualifier(cell)), hex.formatHex(CellUtil.cloneValue(cell))));
                    }
                }
            }
        }
        System.out.print(lines);
    }
}
