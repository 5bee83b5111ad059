AWSTemplateFormatVersion: '2010-09-09'
Description: The table in which enbr keeps external names.
Resources:
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      TableName: external-name-backup
      BillingMode: PAY_PER_REQUEST
      DeletionProtectionEnabled: true
      AttributeDefinitions:
      - AttributeName: cluster_id
        AttributeType: S
      - AttributeName: composition_key
        AttributeType: S
      KeySchema:
      - AttributeName: cluster_id
        KeyType: HASH
      - AttributeName: composition_key
        KeyType: RANGE
      PointInTimeRecoverySpecification:
        PointInTimeRecoveryEnabled: true
