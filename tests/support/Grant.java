import java.util.ArrayList;
import java.util.Arrays;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/** Creates ACLs, which the Rust client cannot. Arguments: BROKERS USER "TYPE PATTERN NAME OPERATION,..."... */
public class Grant {
    public static void main(String[] args) throws Exception {
        var bindings = new ArrayList<AclBinding>();
        for (String grant : Arrays.copyOfRange(args, 2, args.length)) {
            String[] words = grant.split(" ");
            var resource = new ResourcePattern(ResourceType.valueOf(words[0]), words[2], PatternType.valueOf(words[1]));
            for (String operation : words[3].split(",")) {
                var entry = new AccessControlEntry(
                        "User:" + args[1], "*", AclOperation.valueOf(operation), AclPermissionType.ALLOW);
                bindings.add(new AclBinding(resource, entry));
            }
        }
        try (Admin admin = Admin.create(Map.<String, Object>of("bootstrap.servers", args[0]))) {
            admin.createAcls(bindings).all().get();
        }
    }
}
