<?xml version="1.0"?>
<!-- One shard of samples/cluster.sh, which fills in the ports. Paths start at the shard's folder. -->
<yandex>
    <listen_host>127.0.0.1</listen_host>
    <http_port>@HTTP@</http_port>
    <https_port>@HTTPS@</https_port>
    <tcp_port>@TCP@</tcp_port>
    <http_server_default_response>@NAME@</http_server_default_response>
    <keep_alive_timeout>3</keep_alive_timeout>
    <openSSL>
        <server>
            <certificateFile>../server.crt</certificateFile>
            <privateKeyFile>../server.key</privateKeyFile>
            <verificationMode>none</verificationMode>
        </server>
    </openSSL>

    <path>./</path>
    <tmp_path>./tmp/</tmp_path>
    <users_config>users.xml</users_config>
    <timezone>UTC</timezone>
    <logger>
        <level>warning</level>
        <console>1</console>
    </logger>
    <mark_cache_size>268435456</mark_cache_size>
    <uncompressed_cache_size>0</uncompressed_cache_size>

    <remote_servers>
        <fleet>
            <shard><replica><host>127.0.0.1</host><port>@TCP_1@</port></replica></shard>
            <shard><replica><host>127.0.0.1</host><port>@TCP_2@</port></replica></shard>
        </fleet>
    </remote_servers>
</yandex>
