<?xml version="1.0"?>
<!-- The users of samples/cluster.sh, which fills in the password's digest. -->
<yandex>
    <profiles>
        <default>
            <max_memory_usage>4000000000</max_memory_usage>
            <background_pool_size>2</background_pool_size>
            <background_schedule_pool_size>2</background_schedule_pool_size>
            <!-- The default of 50 ms is too short for a busy machine. -->
            <connect_timeout_with_failover_ms>2000</connect_timeout_with_failover_ms>
        </default>
        <readonly>
            <profile>default</profile>
            <readonly>1</readonly>
        </readonly>
    </profiles>
    <users>
        <default>
            <password></password>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>default</profile>
            <quota>default</quota>
        </default>
        <writer>
            <password_sha256_hex>@DIGEST@</password_sha256_hex>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>default</profile>
            <quota>default</quota>
        </writer>
        <reader>
            <password_sha256_hex>@DIGEST@</password_sha256_hex>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>readonly</profile>
            <quota>default</quota>
        </reader>
    </users>
    <quotas><default/></quotas>
</yandex>
