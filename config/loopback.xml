<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS 2 on 127.0.0.1 alone: no multicast, and no shared memory to leave behind. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>loopback</transport_id>
      <type>UDPv4</type>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
      <!-- Announcements go to this many participants' ports, so plain ROS tools hear them too. -->
      <maxInitialPeersRange>40</maxInitialPeersRange>
      <receiveBufferSize>1048576</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="furuta" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>loopback</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <builtin>
        <discovery_config>
          <leaseDuration><sec>10</sec></leaseDuration>
          <leaseAnnouncement><sec>0</sec><nanosec>400000000</nanosec></leaseAnnouncement>
        </discovery_config>
        <metatrafficUnicastLocatorList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
      </builtin>
    </rtps>
  </participant>
  <!-- A lost datagram holds back all later ones until the next heartbeat, 3 s by default. -->
  <data_writer profile_name="furuta" is_default_profile="true">
    <times><heartbeatPeriod><sec>0</sec><nanosec>30000000</nanosec></heartbeatPeriod></times>
  </data_writer>
</profiles>
