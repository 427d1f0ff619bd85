<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS 2 on every interface, set so that a stalled link cannot hold up the control loop. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <!-- Nodes on one machine share memory, so they do not queue behind datagrams for another. -->
    <transport_descriptor>
      <transport_id>local</transport_id>
      <type>SHM</type>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>remote</transport_id>
      <type>UDPv4</type>
      <!-- By default, publishing waits once a stalled link has filled the socket's buffer. -->
      <non_blocking_send>true</non_blocking_send>
      <receiveBufferSize>1048576</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="furuta" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>local</transport_id>
        <transport_id>remote</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
  <!-- A lost datagram holds back all later ones until the next heartbeat, 3 s by default. -->
  <data_writer profile_name="furuta" is_default_profile="true">
    <times><heartbeatPeriod><sec>0</sec><nanosec>100000000</nanosec></heartbeatPeriod></times>
  </data_writer>
</profiles>
